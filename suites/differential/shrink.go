package main

import (
	"context"
	"slices"
)

// shrink drops runs of steps, halving their length, for as long as the last step is still the first to show a difference.
func shrink(ctx context.Context, p *pair, steps []step) ([]step, error) {
	budget := *shrinkReplays
	for size := len(steps) / 2; size > 0; size /= 2 {
		for end := len(steps) - 1; end > 0 && budget > 0; end -= size {
			candidate := slices.Concat(steps[:max(end-size, 0)], steps[end:])
			budget--
			if differs, err := endsInDifference(ctx, p, candidate); err != nil {
				return steps, err
			} else if differs {
				steps = candidate
			}
		}
	}
	return steps, nil
}

func endsInDifference(ctx context.Context, p *pair, steps []step) (bool, error) {
	if err := p.reset(ctx); err != nil {
		return false, err
	}
	for i, s := range steps {
		if v, err := p.run(ctx, s); err != nil || v.differs() {
			return i == len(steps)-1, err
		}
	}
	return false, nil
}
