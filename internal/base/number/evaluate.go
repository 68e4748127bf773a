package number

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// These bound the work of one call to milliseconds.
const (
	maxExpressionBytes = 2000
	maxBits            = 4096
)

var (
	spellings = strings.NewReplacer("**", "^", "×", "*", "·", "*", "÷", "/", "−", "-", "$", "")
	token     = regexp.MustCompile(`(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d*)?(?:[eE][-+]?\d{1,3}\b)?|\.\d+|//|\pL+|\S`)
)

// Evaluate does exact rational arithmetic with + - * / // % ^ and parentheses.
func Evaluate(expression string) (*big.Rat, error) {
	if len(expression) > maxExpressionBytes {
		return nil, fmt.Errorf("the expression is longer than %d characters", maxExpressionBytes)
	}
	p := parser{tokens: token.FindAllString(spellings.Replace(expression), -1)}
	value, err := p.expression(0)
	if err == nil && len(p.tokens) > 0 {
		return nil, p.unexpected()
	}
	return value, err
}

// A parser evaluates by precedence climbing.
type parser struct{ tokens []string }

const unaryPrecedence = 3 // below a power, so that -2^2 is -4

var precedence = map[string]int{"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "^": 4}

// expression reads operators that bind more tightly than floor.
func (p *parser) expression(floor int) (*big.Rat, error) {
	left, err := p.operand()
	for err == nil && precedence[p.peek(0)] > floor {
		operator := p.next()
		var right *big.Rat
		// Powers group to the right.
		if right, err = p.expression(min(precedence[operator], unaryPrecedence)); err == nil {
			left, err = apply(left, operator, right)
		}
	}
	return left, err
}

func (p *parser) operand() (value *big.Rat, err error) {
	switch p.peek(0) {
	case "+", "-":
		operator := p.next()
		if value, err = p.expression(unaryPrecedence); err != nil {
			return nil, err
		}
		return apply(new(big.Rat), operator, value)
	case "(":
		p.next()
		if value, err = p.expression(0); err != nil {
			return nil, err
		}
		if p.peek(0) != ")" {
			return nil, p.unexpected()
		}
	default:
		var ok bool
		value, ok = new(big.Rat).SetString(strings.ReplaceAll(p.peek(0), ",", ""))
		if !ok {
			return nil, p.unexpected()
		}
	}
	p.next()
	// With no operand after it, % is a percentage and not a remainder.
	if after := p.peek(1); p.peek(0) == "%" && (after == "" || after == ")" || precedence[after] > 0) {
		p.next()
		value.Quo(value, big.NewRat(100, 1))
	}
	return value, nil
}

func (p *parser) peek(i int) string {
	if i < len(p.tokens) {
		return p.tokens[i]
	}
	return ""
}

func (p *parser) next() string {
	first := p.tokens[0]
	p.tokens = p.tokens[1:]
	return first
}

func (p *parser) unexpected() error {
	if len(p.tokens) == 0 {
		return errors.New("the expression is incomplete")
	}
	return fmt.Errorf("unexpected %q; use only numbers, + - * / ^ and parentheses", p.tokens[0])
}

var (
	errTooLarge   = errors.New("the result is too large")
	errDivideZero = errors.New("division by zero")
)

func apply(a *big.Rat, operator string, b *big.Rat) (*big.Rat, error) {
	result := new(big.Rat)
	switch operator {
	case "+":
		result.Add(a, b)
	case "-":
		result.Sub(a, b)
	case "*":
		result.Mul(a, b)
	case "^":
		return power(a, b)
	default:
		if b.Sign() == 0 {
			return nil, errDivideZero
		}
		result.Quo(a, b)
		if operator != "/" {
			result.SetInt(new(big.Int).Div(result.Num(), result.Denom()))
		}
		if operator == "%" {
			result.Sub(a, result.Mul(result, b))
		}
	}
	if bits(result) > maxBits {
		return nil, errTooLarge
	}
	return result, nil
}

func power(base, exponent *big.Rat) (*big.Rat, error) {
	times := new(big.Int).Abs(exponent.Num())
	switch {
	case !exponent.IsInt():
		return nil, errors.New("an exponent must be a whole number")
	case times.BitLen() > 16 || int(times.Int64())*(bits(base)-1) > maxBits:
		return nil, errTooLarge
	}
	result := new(big.Rat).SetFrac(new(big.Int).Exp(base.Num(), times, nil), new(big.Int).Exp(base.Denom(), times, nil))
	if exponent.Sign() < 0 {
		return apply(big.NewRat(1, 1), "/", result)
	}
	return result, nil
}

func bits(x *big.Rat) int { return max(x.Num().BitLen(), x.Denom().BitLen()) }
