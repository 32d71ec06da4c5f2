package cache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
)

func TestOnlyASilentWatchIsStartedAgain(t *testing.T) {
	for bookmarkEvery, restarts := range map[time.Duration]bool{time.Minute: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			f := &feed{run: func(ctx context.Context, watching func()) error {
				for watching(); sleep(ctx, bookmarkEvery); {
					watching()
				}
				return ctx.Err()
			}}
			go f.repeat(t.Context(), logr.Discard())
			time.Sleep(maxSilence + time.Minute)
			if f.ends.Load() > 0 != restarts || !f.listed.Load() {
				t.Errorf("a bookmark every %s: ended %d times, listed %t", bookmarkEvery, f.ends.Load(), f.listed.Load())
			}
		})
	}
}

func TestAKindThatCannotBeListedAgainIsNotListed(t *testing.T) {
	for failure, listed := range map[error]bool{errors.New("forbidden"): false, ErrNotServed: true} {
		synctest.Test(t, func(t *testing.T) {
			mended := time.Now().Add(time.Minute)
			f := &feed{}
			f.run = func(_ context.Context, watching func()) error {
				if f.ends.Load() > 0 && time.Now().Before(mended) {
					return failure
				}
				watching()
				return nil
			}
			go f.repeat(t.Context(), logr.Discard())
			for _, step := range []struct {
				after  time.Duration
				listed bool
			}{{contactTimeout / 2, true}, {contactTimeout, listed}, {time.Minute, true}} {
				if time.Sleep(step.after); f.listed.Load() != step.listed {
					t.Errorf("%v: %s before it is mended, listed is %t", failure, time.Until(mended), !step.listed)
				}
			}
		})
	}
}
