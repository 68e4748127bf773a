package reward_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

func withGold(gold string, accepted ...string) dataset.Problem {
	return dataset.Problem{ID: "p", Gold: gold, Accepted: accepted}
}

// pays checks what each reply to the first problem earns. The others are the rest of the task.
func pays(t *testing.T, list string, want map[string]float64, problems ...dataset.Problem) {
	t.Helper()
	mix := testkit.Must(reward.Parse(list, reward.Options{}))
	if err := mix.Prepare(problems); err != nil {
		t.Fatal(err)
	}
	for reply, value := range want {
		got := testkit.Must(mix.Score(t.Context(), problems[0], []reward.Attempt{attempt(reply, 1)}))[0].Reward
		if math.Abs(got-value) > 1e-12 {
			t.Errorf("%s pays %q %v against %q, want %v", list, reply, got, problems[0].Gold, value)
		}
	}
}

// By hand, as 2 * shared / (said + wanted), after SQuAD's normalisation.
func TestTokenF1(t *testing.T) {
	pays(t, "f1", map[string]float64{
		"eiffel tower!":                          1,
		"a tower in Paris, France":               2.0 / 6,
		"tower tower tower":                      2.0 / 5,
		"":                                       0,
		"the":                                    0,
		"<think>Eiffel Tower?</think>The Louvre": 0,
		"It is tall.\nAnswer: The Eiffel Tower":  1,
		`So \boxed{\text{Eiffel Tower}} it is.`:  1,
		"Louvre, Eiffel Tower, Big Ben, Colosseum": 4.0 / 8,
	}, withGold("the Eiffel Tower"))
	pays(t, "f1", map[string]float64{"U.S. state-owned firms": 4.0 / 6}, withGold("US stateowned banks"))
	pays(t, "f1", map[string]float64{"It rained all day, so the match was off.": 10.0 / 15},
		withGold("The match was called off because it rained."))
	pays(t, "f1", map[string]float64{"Clemens": 2.0 / 3, "Mark Twain": 1}, withGold("Mark Twain", "Samuel Clemens"))
	pays(t, "f1", map[string]float64{"北京。": 4.0 / 6, "上海": 0, "北京大学": 1}, withGold("北京大学"))
	pays(t, "f1", map[string]float64{"2008 年": 1, "2009年": 0.5}, withGold("2008年"))
	pays(t, "f1", map[string]float64{"น้ำ": 1, "นา": 0.5}, withGold("น้ำ"))
	pays(t, "f1", map[string]float64{"A": 1, "": 0, "B": 0}, withGold("A"))
}

func TestJSONPaysTheShareOfFields(t *testing.T) {
	const gold = `{"name": "Ann", "home": {"city": "Oslo", "zip": 150}, "pets": ["cat", "dog"]}`
	pays(t, "json", map[string]float64{
		gold: 1,
		"Here:\n```json\n" + `{"pets":["cat","dog"],"home":{"zip":150.0,"city":"Oslo"},"name":"Ann"}` + "\n```": 1,
		`{"name": "Ann"}`: 1.0 / 5,
		`{"name": "Ann", "home": {"city": "Oslo", "zip": "150"}, "pets": ["cat"]}`: 3.0 / 5,
		`{"name": "Ann", "home": "Oslo", "pets": {"0": "cat"}}`:                    1.0 / 6,
		// More guesses cost as much as wrong ones.
		strings.Replace(gold, `"dog"`, `"dog", "fish", "rat"`, 1):   5.0 / 7,
		strings.Replace(gold, `{`, `{"more": {"a": 1, "b": 2},`, 1): 5.0 / 7,
		`{"name": ["Ann", "Bo"]}`:                                   0,
		`{"name": "Bo"} or ` + gold:                                 0,
		gold[:len(gold)-1]:                                          0,
		"{}":                                                        0,
		"Ann":                                                       0,
	}, withGold(gold))
	pays(t, "json", map[string]float64{`{"a": null, "b": []}`: 1, `{"a": null, "b": {}}`: 0.5, "{}": 0},
		withGold(`{"a": null, "b": []}`))
	pays(t, "json", map[string]float64{`[10, 20]`: 1, `[30, 20]`: 1, `[20, 10]`: 0}, withGold(`[10, 20]`, `[30, 20]`))
	pays(t, "json", map[string]float64{`{"年": "２０２４年"}`: 1}, withGold(`{"年": "２０２４年"}`))
}

const orderSchema = `{"type": "object", "required": ["n"], "additionalProperties": false,
	"properties": {"n": {"$ref": "#/$defs/count"}}, "$defs": {"count": {"type": "integer", "minimum": 1}}}`

func TestSchemaPaysValidJSON(t *testing.T) {
	want := map[string]float64{
		`{"n": 2}`: 1, "```json\n{\"n\": 2}\n```": 1,
		`{"n": 0}`: 0, `{"n": "2"}`: 0, `{"n": 2, "m": 1}`: 0, `{}`: 0, `{"n": 2`: 0, "": 0,
	}
	pays(t, "schema:"+testkit.WriteFile(t, "order.json", orderSchema), want, dataset.Problem{})
	pays(t, "schema", want, dataset.Problem{Columns: dataset.Columns{{Name: "schema", Value: orderSchema}}})
	tree := testkit.WriteFile(t, "tree.json", `{"type": "array", "items": {"$ref": "#"}}`)
	pays(t, "schema:"+tree, map[string]float64{`[[], [[]]]`: 1, `[[true]]`: 0}, dataset.Problem{})
	asObject := dataset.Columns{{Name: "schema", Value: map[string]any{"type": "array"}}}
	pays(t, "schema", map[string]float64{`["a"]`: 1, `{}`: 0}, dataset.Problem{Columns: asObject})
}

func TestASchemaThatCannotBeAppliedWholeIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a schema was fetched")
	}))
	defer server.Close()
	for _, text := range []string{
		`{"$ref": "` + server.URL + `/other.json"}`, `{"pattern": "(?=a)"}`, `{"type": 3}`, `not JSON`, ``,
		`{"$anchor": "top", "not": {"$ref": "#top"}}`, `{"$id": "urn:top", "not": {"$ref": "urn:top"}}`,
		`{"$ref": "#"}`, `{"anyOf": [{"type": "string"}, {"$ref": "#/$defs/a"}], "$defs": {"a": {"$ref": "#"}}}`,
	} {
		_, err := reward.Parse("schema:"+testkit.WriteFile(t, "s.json", text), reward.Options{})
		if err == nil || !strings.Contains(err.Error(), "s.json: the schema cannot") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func classes(names ...string) (problems []dataset.Problem) {
	for _, name := range names {
		problems = append(problems, withGold(name))
	}
	return problems
}

func TestLabelPaysTheOneRightClass(t *testing.T) {
	pays(t, "label", map[string]float64{
		"positive": 1, "**Positive**.": 1, "This sounds positive to me. Very positive!": 1,
		"<think>negative?</think>positive": 1, "It is not negative.\nAnswer: positive": 1, `{"label": "positive"}`: 1,
		"negative": 0, "": 0, "good": 0, "positively": 0,
		"positive or negative": 0, "negative\npositive": 0, "positive, negative, neutral": 0,
		`\boxed{negative} \boxed{positive}`: 0, "Answer: negative\nAnswer: positive": 0,
		`\boxed{positive} or negative`: 0, "Answer: positive\nnegative\nneutral": 0,
		"not positive": 0, "It isn't very positive.": 0, "non-positive": 0, `It is not \boxed{positive}`: 0,
	}, classes("positive", "negative", "Negative", "neutral", "Positive.")...)
	pays(t, "label", map[string]float64{"Not spam.": 1, "not-spam": 1, "spam": 0, "spam or not spam": 0},
		classes("not_spam", "spam")...)
	pays(t, "label", map[string]float64{"spam": 1, "not spam": 0}, classes("spam", "not_spam")...)
	pays(t, "label", map[string]float64{"C": 1, "C++": 0, "C#": 0}, classes("C", "C++", "C#")...)
	pays(t, "label", map[string]float64{"Class 1.": 1, "-1": 0, "10": 0, "1.5": 0, "0 1": 0}, classes("1", "0")...)
	pays(t, "label", map[string]float64{"这是体育新闻": 1, "体育或财经": 0, "不是体育": 0}, classes("体育", "财经")...)
	pays(t, "label", map[string]float64{"It is a close call. Answer: B": 1, "A": 0, "A or B": 0}, classes("B", "A")...)
	pays(t, "label", map[string]float64{"Yes.": 1, "true, yes": 1, "yes and no": 0},
		withGold("true", "yes"), withGold("false", "no"))
	pays(t, "label", map[string]float64{"joy": 1, "love": 1, "anger": 0, "joy, love": 0},
		withGold("joy", "love"), withGold("love"), withGold("anger"))
	pays(t, "label:spam|ham", map[string]float64{"spam": 1, "ham, spam": 0}, withGold("spam"))
}

func TestTolerance(t *testing.T) {
	pays(t, "tolerance:0.1", map[string]float64{
		"It is 1.1": 1, `\boxed{0.9}`: 1, "1": 1, "1.11": 0, "-1": 0, "1 or 2": 0, "none": 0, "": 0,
	}, withGold("1"))
	pays(t, "tolerance:5%=2", map[string]float64{"-210": 2, "-190": 2, "-211": 0, "200": 0}, withGold("-200"))
	pays(t, "tolerance:5%", map[string]float64{"0": 1, "0.001": 0}, withGold("0"))
	pays(t, "tolerance:1e-3", map[string]float64{"0.333": 1, "0.33": 0}, withGold("1/3"))
	pays(t, "tolerance:0.5", map[string]float64{"5500 g": 1, "5501 g": 0, "5.2": 1, "5 hours": 0}, withGold("5 kg"))
	pays(t, "tolerance:1", map[string]float64{"46%": 1, "0.46": 1, "44": 1, "47%": 0}, withGold("45%"))
	pays(t, "tolerance:1", map[string]float64{"21": 1, "15": 0}, withGold("10", "20"))
}

func TestWhatARewardCouldNeverPayIsRefusedFirst(t *testing.T) {
	for list, words := range map[string]string{
		"json":           `cannot score 2 of the 2 problems, such as p: the gold "12" is no JSON object`,
		"tolerance:1":    `cannot score 1 of the 2 problems, such as p: the gold "?" is no number`,
		"f1":             `"?" has no words`,
		"label:12|13":    `"?" is none of the classes`,
		"schema":         `no column "schema"`,
		"schema:absent":  "no such file",
		"label:one":      "two classes or more",
		"tolerance":      "as in tolerance:0.5",
		"tolerance=0.5":  "as in tolerance:0.5",
		"tolerance:-1":   "as in tolerance:0.5",
		"tolerance:100%": "would pay the answer 0",
		"f1=-1":          "0 or more",
	} {
		mix, err := reward.Parse(list, reward.Options{})
		if err == nil {
			err = mix.Prepare(classes("12", "?"))
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", list, err)
		}
	}
	if _, err := totals(t, "label", reward.Options{}, "30"); err == nil {
		t.Error("label scored without knowing its classes")
	}
}
