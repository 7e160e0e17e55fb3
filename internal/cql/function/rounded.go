package function

import "math"

// The standard library's exp and logarithms may be off in the last bit, which truncation makes visible:
// its log10(1000) is just under 3. These work in twice the precision and round once.

// wide is the sum of two floats, the second less than half a unit in the last place of the first.
type wide struct{ high, low float64 }

const (
	ln2High    = 0x1.62e42fefa39efp-1
	log10EHigh = 0x1.bcb7b1526e50ep-2
)

var (
	wideLn2    = wide{ln2High, math.Ln2 - ln2High}
	wideLog10E = wide{log10EHigh, math.Log10E - log10EHigh}
)

func (a wide) plus(b wide) wide {
	sum := a.high + b.high
	part := sum - a.high
	rest := a.high - (sum - part) + (b.high - part) + a.low + b.low
	high := sum + rest
	return wide{high, rest - (high - sum)}
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	return wide{high: product}.plus(wide{high: math.FMA(a.high, b.high, -product) + a.high*b.low + a.low*b.high})
}

// wideExp returns e to the x as a fraction and a power of two.
func wideExp(x float64) (wide, int) {
	const terms = 20
	power := math.Round(x / math.Ln2)
	reduced := wide{high: x}.plus(wideLn2.times(wide{high: -power}))
	sum := wide{high: 1}
	for n := float64(terms); n > 0; n-- {
		inverse := wide{1 / n, math.FMA(-1/n, n, 1) / n}
		sum = sum.times(reduced).times(inverse).plus(wide{high: 1})
	}
	return sum, int(power)
}

// wideLog refines the library's logarithm by one step of Newton's method.
func wideLog(x float64) wide {
	mantissa, exponent := math.Frexp(x)
	estimate := math.Log(x)
	if exponent < -1000 {
		estimate = math.Log(mantissa) + float64(exponent)*math.Ln2
	}
	fraction, power := wideExp(-estimate)
	return fraction.times(wide{high: math.Ldexp(x, power)}).plus(wide{high: -1}).plus(wide{high: estimate})
}

func exp(x float64) float64 {
	const finite = 750
	if !(math.Abs(x) < finite) {
		return math.Exp(x)
	}
	fraction, power := wideExp(x)
	return math.Ldexp(fraction.high, power)
}

func log(x float64) float64 {
	if !(x > 0) || math.IsInf(x, 1) {
		return math.Log(x)
	}
	return wideLog(x).high
}

func log10(x float64) float64 {
	if !(x > 0) || math.IsInf(x, 1) {
		return math.Log(x)
	}
	return wideLog(x).times(wideLog10E).high
}
