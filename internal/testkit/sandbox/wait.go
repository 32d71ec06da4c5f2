package sandbox

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// waitLimit bounds every wait, so that a hang ends with its cause instead of the test binary's timeout.
const waitLimit = 2 * time.Minute

// Eventually calls check until it returns nil. After two minutes, or when ctx ends, it returns the last error.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || !errors.Is(err, ctx.Err()) {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Await is Eventually for a test, which it fails with the last error.
func Await(t testing.TB, check func(context.Context) error) {
	t.Helper()
	if err := Eventually(t.Context(), check); err != nil {
		t.Fatal(err)
	}
}
