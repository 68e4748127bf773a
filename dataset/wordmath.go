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
	rng, seen, digest := rand.New(rand.NewPCG(2026, 1)), map[string]bool{}, sha256.New()
	for _, split := range []struct {
		name string
		size int
	}{{Test, 1000}, {Validation, 500}, {Train, 6000}} {
		var problems []Problem
		for len(problems) < split.size {
			form, w := len(problems)%len(forms), worksheet{rng: rng}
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
	w.steps = append(w.steps, fmt.Sprintf("%s %d %c %d = <<%[2]d%[3]c%[4]d=%[5]d>>%[5]d.", sentence, a, operator, b, w.result))
	return w.result
}

// The ranges keep every difference positive, and each dividend is built as a multiple of its divisor.
var forms = []func(*worksheet){
	func(w *worksheet) {
		crates, each, sold, goods := w.number(123, 987), w.number(123, 987), w.number(1001, 9999), w.oneOf("bolts", "candles", "tiles")
		w.ask("A warehouse has %d crates with %d %s in each. It ships %d %[3]s. How many %[3]s are left?", crates, each, goods, sold)
		w.step("The number left is", w.step("The crates hold", crates, '*', each), '-', sold)
	},
	func(w *worksheet) {
		daily, days, stock, goods := w.number(1234, 9876), w.number(23, 97), w.number(10001, 99999), w.oneOf("bottles", "bricks", "cans")
		w.ask("A factory has %d %s in stock, and makes %d more every day for %d days. How many %[2]s does it have then?", stock, goods, daily, days)
		w.step("With the stock that is", w.step("It makes", daily, '*', days), '+', stock)
	},
	func(w *worksheet) {
		adults, full, children, reduced := w.number(1234, 8765), w.number(43, 97), w.number(234, 987), w.number(13, 39)
		w.ask("A %s sells %d adult tickets at $%d each and %d child tickets at $%d each. How many dollars does it take in?",
			w.oneOf("zoo", "museum", "stadium"), adults, full, children, reduced)
		w.step("Together that is", w.step("Adults pay", adults, '*', full), '+', w.step("Children pay", children, '*', reduced))
	},
	func(w *worksheet) {
		halls, rows, seats := w.number(13, 49), w.number(23, 97), w.number(113, 389)
		w.ask("A farm has %d fields. Each field has %d rows, and each row has %d %s. How many %[4]s does the farm have?",
			halls, rows, seats, w.oneOf("vines", "cabbages", "saplings"))
		w.step("The plants number", w.step("The rows number", halls, '*', rows), '*', seats)
	},
	func(w *worksheet) {
		share, towns, kept := w.number(1234, 9876), w.number(23, 97), w.number(1001, 9999)
		w.ask("A charity raises $%d. It spends $%d on costs and splits the rest equally among %d %s. How many dollars does each get?",
			share*towns+kept, kept, towns, w.oneOf("schools", "clinics", "libraries"))
		w.step("Each gets", w.step("The rest is", share*towns+kept, '-', kept), '/', towns)
	},
	func(w *worksheet) {
		units, cost, price := w.number(1234, 9876), w.number(113, 479), w.number(521, 987)
		w.ask("A shop buys %d %s for $%d each and sells them all for $%d each. What is its profit in dollars?",
			units, w.oneOf("bicycles", "desks", "cameras"), cost, price)
		w.step("The profit is", w.step("Each one earns", price, '-', cost), '*', units)
	},
	func(w *worksheet) {
		first, second, days := w.number(1234, 4876), w.number(1234, 4876), w.number(113, 365)
		w.ask("One %s carries %d passengers a day and another carries %d a day. How many passengers do the two carry in %d days?",
			w.oneOf("ferry", "tram", "train"), first, second, days)
		w.step("Over all days that is", w.step("Each day they carry", first, '+', second), '*', days)
	},
	func(w *worksheet) {
		monthly, months, deposit := w.number(1234, 4987), w.number(23, 96), w.number(10001, 49999)
		w.ask("A %s costs $%d. The buyer pays $%d at once and the rest in %d equal payments. How many dollars is each payment?",
			w.oneOf("tractor", "boat", "crane"), monthly*months+deposit, deposit, months)
		w.step("Each payment is", w.step("The rest is", monthly*months+deposit, '-', deposit), '/', months)
	},
	func(w *worksheet) {
		volume, rate, hours := w.number(500001, 999999), w.number(1234, 4987), w.number(23, 97)
		w.ask("A %s holds %d litres of water. A pump takes out %d litres an hour for %d hours. How many litres remain?",
			w.oneOf("tank", "reservoir", "pool"), volume, rate, hours)
		w.step("What remains is", volume, '-', w.step("The pump takes", rate, '*', hours))
	},
	func(w *worksheet) {
		each, few, many := w.number(1234, 9876), w.number(13, 47), w.number(53, 197)
		w.ask("%d identical %s weigh %d kilograms together. How many kilograms do %d of them weigh?",
			few, w.oneOf("containers", "girders", "trucks"), each*few, many)
		w.step("All of them weigh", w.step("One weighs", each*few, '/', few), '*', many)
	},
	func(w *worksheet) {
		length, width, price := w.number(113, 487), w.number(23, 97), w.number(13, 89)
		w.ask("A rectangular %s is %d metres long and %d metres wide. Paving costs $%d per square metre. How many dollars does it cost to pave it?",
			w.oneOf("yard", "plaza", "car park"), length, width, price)
		w.step("The cost is", w.step("The area is", length, '*', width), '*', price)
	},
	func(w *worksheet) {
		big, bigEach, small, smallEach := w.number(523, 987), w.number(123, 487), w.number(123, 487), w.number(23, 97)
		w.ask("One printer makes %d %s of %d pages each. Another makes %d %[2]s of %[5]d pages each. How many more pages does the first one print?",
			big, w.oneOf("books", "manuals", "catalogues"), bigEach, small, smallEach)
		w.step("The difference is", w.step("The first prints", big, '*', bigEach), '-', w.step("The second prints", small, '*', smallEach))
	},
	func(w *worksheet) {
		boxes, each, first := w.number(1234, 4876), w.number(24, 96), w.number(10001, 19999)
		w.ask("An orchard picks %d %s in one week and %d in the next. They are packed %d to a box. How many boxes are filled?",
			first, w.oneOf("apples", "pears", "plums"), boxes*each-first, each)
		w.step("The boxes number", w.step("The harvest is", first, '+', boxes*each-first), '/', each)
	},
	func(w *worksheet) {
		workers, hours, wage, rent := w.number(113, 487), w.number(123, 197), w.number(17, 59), w.number(10001, 99999)
		w.ask("A %s has %d workers, who each work %d hours a month at $%d an hour. It also pays $%d a month in rent. How many dollars does it spend a month?",
			w.oneOf("mill", "bakery", "shipyard"), workers, hours, wage, rent)
		w.step("With rent that is", w.step("Wages are", w.step("The hours come to", workers, '*', hours), '*', wage), '+', rent)
	},
}
