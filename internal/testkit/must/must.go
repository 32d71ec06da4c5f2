// Package must ends a test on an error that it does not expect.
package must

import "testing"

// Succeed fails the test on an error.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Value unwraps a call's result. It panics on an error, because Go allows no argument beside a call with two results.
func Value[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
