package dataset

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// wordmath generates word problems whose arithmetic is too large for a small model to do in its head.
// The seed is fixed, so every run meets the same splits, and no problem's numbers occur twice in a form.
func wordmath() *Source {
	source := &Source{Name: "wordmath", Layout: "generated", splits: map[string][]Problem{}}
	rng := rand.New(rand.NewPCG(2026, 1))
	seen := map[string]bool{}
	digest := sha256.New()
	for _, split := range []struct {
		name string
		size int
	}{{Test, 1000}, {Validation, 500}, {Train, 6000}} {
		var problems []Problem
		for len(problems) < split.size {
			form := len(problems) % len(forms)
			w := worksheet{rng: rng}
			forms[form](&w)
			if key := fmt.Sprint(form, w.numbers); !seen[key] {
				seen[key] = true
				problem := Problem{ID: fmt.Sprintf("wordmath-%s-%d", split.name, len(problems)), Question: w.question}
				problem.Gold = strconv.Itoa(w.result)
				problem.Solution = strings.Join(w.steps, "\n") + "\n#### " + problem.Gold
				problems = append(problems, problem)
				digest.Write([]byte(problem.Question + problem.Solution))
			}
		}
		source.splits[split.name] = problems
	}
	source.SHA256 = fmt.Sprintf("%x", digest.Sum(nil))
	return source
}

// A worksheet collects one problem and its solution, written as GSM8K writes them.
type worksheet struct {
	rng      *rand.Rand
	numbers  []int
	question string
	steps    []string
	result   int
}

func (w *worksheet) number(low, high int) int {
	w.numbers = append(w.numbers, low+w.rng.IntN(high-low+1))
	return w.numbers[len(w.numbers)-1]
}

func (w *worksheet) oneOf(words ...string) string { return words[w.rng.IntN(len(words))] }

func (w *worksheet) ask(format string, args ...any) { w.question = fmt.Sprintf(format, args...) }

// step works out one operation, adds it to the solution, and returns its result.
func (w *worksheet) step(sentence string, a int, operator rune, b int) int {
	switch operator {
	case '+':
		w.result = a + b
	case '-':
		w.result = a - b
	case '*':
		w.result = a * b
	case '/':
		w.result = a / b
	}
	line := fmt.Sprintf("%s %d %c %d = <<%[2]d%[3]c%[4]d=%[5]d>>%[5]d.", sentence, a, operator, b, w.result)
	w.steps = append(w.steps, line)
	return w.result
}

// forms are the kinds of problem. The ranges keep every difference positive, and each dividend is built as a multiple
// of its divisor. The order of the random draws decides the problems, so it must not change.
var forms = []func(*worksheet){
	func(w *worksheet) {
		crates := w.number(123, 987)
		each := w.number(123, 987)
		sold := w.number(1001, 9999)
		goods := w.oneOf("bolts", "candles", "tiles")
		w.ask("A warehouse has %d crates with %d %s in each. It ships %d %[3]s. How many %[3]s are left?",
			crates, each, goods, sold)
		held := w.step("The crates hold", crates, '*', each)
		w.step("The number left is", held, '-', sold)
	},
	func(w *worksheet) {
		daily := w.number(1234, 9876)
		days := w.number(23, 97)
		stock := w.number(10001, 99999)
		goods := w.oneOf("bottles", "bricks", "cans")
		w.ask("A factory has %d %s in stock, and makes %d more every day for %d days. "+
			"How many %[2]s does it have then?", stock, goods, daily, days)
		made := w.step("It makes", daily, '*', days)
		w.step("With the stock that is", made, '+', stock)
	},
	func(w *worksheet) {
		adults := w.number(1234, 8765)
		full := w.number(43, 97)
		children := w.number(234, 987)
		reduced := w.number(13, 39)
		w.ask("A %s sells %d adult tickets at $%d each and %d child tickets at $%d each. "+
			"How many dollars does it take in?",
			w.oneOf("zoo", "museum", "stadium"), adults, full, children, reduced)
		fromAdults := w.step("Adults pay", adults, '*', full)
		fromChildren := w.step("Children pay", children, '*', reduced)
		w.step("Together that is", fromAdults, '+', fromChildren)
	},
	func(w *worksheet) {
		fields := w.number(13, 49)
		rows := w.number(23, 97)
		plants := w.number(113, 389)
		w.ask("A farm has %d fields. Each field has %d rows, and each row has %d %s. "+
			"How many %[4]s does the farm have?",
			fields, rows, plants, w.oneOf("vines", "cabbages", "saplings"))
		allRows := w.step("The rows number", fields, '*', rows)
		w.step("The plants number", allRows, '*', plants)
	},
	func(w *worksheet) {
		share := w.number(1234, 9876)
		recipients := w.number(23, 97)
		costs := w.number(1001, 9999)
		raised := share*recipients + costs
		w.ask("A charity raises $%d. It spends $%d on costs and splits the rest equally among %d %s. "+
			"How many dollars does each get?",
			raised, costs, recipients, w.oneOf("schools", "clinics", "libraries"))
		rest := w.step("The rest is", raised, '-', costs)
		w.step("Each gets", rest, '/', recipients)
	},
	func(w *worksheet) {
		units := w.number(1234, 9876)
		cost := w.number(113, 479)
		price := w.number(521, 987)
		w.ask("A shop buys %d %s for $%d each and sells them all for $%d each. What is its profit in dollars?",
			units, w.oneOf("bicycles", "desks", "cameras"), cost, price)
		margin := w.step("Each one earns", price, '-', cost)
		w.step("The profit is", margin, '*', units)
	},
	func(w *worksheet) {
		first := w.number(1234, 4876)
		second := w.number(1234, 4876)
		days := w.number(113, 365)
		w.ask("One %s carries %d passengers a day and another carries %d a day. "+
			"How many passengers do the two carry in %d days?",
			w.oneOf("ferry", "tram", "train"), first, second, days)
		daily := w.step("Each day they carry", first, '+', second)
		w.step("Over all days that is", daily, '*', days)
	},
	func(w *worksheet) {
		monthly := w.number(1234, 4987)
		months := w.number(23, 96)
		deposit := w.number(10001, 49999)
		price := monthly*months + deposit
		w.ask("A %s costs $%d. The buyer pays $%d at once and the rest in %d equal payments. "+
			"How many dollars is each payment?",
			w.oneOf("tractor", "boat", "crane"), price, deposit, months)
		rest := w.step("The rest is", price, '-', deposit)
		w.step("Each payment is", rest, '/', months)
	},
	func(w *worksheet) {
		volume := w.number(500001, 999999)
		rate := w.number(1234, 4987)
		hours := w.number(23, 97)
		w.ask("A %s holds %d litres of water. A pump takes out %d litres an hour for %d hours. How many litres remain?",
			w.oneOf("tank", "reservoir", "pool"), volume, rate, hours)
		pumped := w.step("The pump takes", rate, '*', hours)
		w.step("What remains is", volume, '-', pumped)
	},
	func(w *worksheet) {
		each := w.number(1234, 9876)
		few := w.number(13, 47)
		many := w.number(53, 197)
		w.ask("%d identical %s weigh %d kilograms together. How many kilograms do %d of them weigh?",
			few, w.oneOf("containers", "girders", "trucks"), each*few, many)
		one := w.step("One weighs", each*few, '/', few)
		w.step("All of them weigh", one, '*', many)
	},
	func(w *worksheet) {
		length := w.number(113, 487)
		width := w.number(23, 97)
		price := w.number(13, 89)
		w.ask("A rectangular %s is %d metres long and %d metres wide. Paving costs $%d per square metre. "+
			"How many dollars does it cost to pave it?",
			w.oneOf("yard", "plaza", "car park"), length, width, price)
		area := w.step("The area is", length, '*', width)
		w.step("The cost is", area, '*', price)
	},
	func(w *worksheet) {
		big := w.number(523, 987)
		bigEach := w.number(123, 487)
		small := w.number(123, 487)
		smallEach := w.number(23, 97)
		w.ask("One printer makes %d %s of %d pages each. Another makes %d %[2]s of %[5]d pages each. "+
			"How many more pages does the first one print?",
			big, w.oneOf("books", "manuals", "catalogues"), bigEach, small, smallEach)
		first := w.step("The first prints", big, '*', bigEach)
		second := w.step("The second prints", small, '*', smallEach)
		w.step("The difference is", first, '-', second)
	},
	func(w *worksheet) {
		boxes := w.number(1234, 4876)
		each := w.number(24, 96)
		first := w.number(10001, 19999)
		second := boxes*each - first
		w.ask("An orchard picks %d %s in one week and %d in the next. They are packed %d to a box. "+
			"How many boxes are filled?",
			first, w.oneOf("apples", "pears", "plums"), second, each)
		harvest := w.step("The harvest is", first, '+', second)
		w.step("The boxes number", harvest, '/', each)
	},
	func(w *worksheet) {
		workers := w.number(113, 487)
		hours := w.number(123, 197)
		wage := w.number(17, 59)
		rent := w.number(10001, 99999)
		w.ask("A %s has %d workers, who each work %d hours a month at $%d an hour. "+
			"It also pays $%d a month in rent. How many dollars does it spend a month?",
			w.oneOf("mill", "bakery", "shipyard"), workers, hours, wage, rent)
		allHours := w.step("The hours come to", workers, '*', hours)
		wages := w.step("Wages are", allHours, '*', wage)
		w.step("With rent that is", wages, '+', rent)
	},
}
