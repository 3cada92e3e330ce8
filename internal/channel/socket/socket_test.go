package socket

import (
	"context"
	"slices"
	"strings"
	"testing"
)

func TestPanicEndsTheFeedAfterWhatWasRead(t *testing.T) {
	read := 0
	next := func(context.Context) (int, error) {
		if read++; read > 3 {
			panic("broken reader")
		}
		return read, nil
	}
	feed := Start(t.Context(), nil, next, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	var got []int
	err := feed.Each(t.Context(), func(_ context.Context, n int) error {
		got = append(got, n)
		return nil
	})
	if !slices.Equal(got, []int{1, 2, 3}) || err == nil || !strings.Contains(err.Error(), "broken reader") {
		t.Errorf("got %v, then %v", got, err)
	}
}
