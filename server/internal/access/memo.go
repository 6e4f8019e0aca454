package access

import (
	"context"
	"crypto/sha256"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"
)

const (
	// An approval is cached for as long as a kubelet caches one. A refusal is cached briefly, so that a new role binding soon works.
	yesFor, noFor = 2 * time.Minute, 10 * time.Second
	// outageFor keeps samples and quotas flowing while the API server restarts.
	outageFor  = 15 * time.Minute
	askTimeout = 5 * time.Second
	// memoSize holds an old and a new token for each node of the largest cluster.
	memoSize = 16384
)

// A memo keeps the API server's answers. Refusals are kept apart, so that a flood of bad tokens pushes no good one out.
type memo[T any] struct {
	yes, no *lru.Cache
	asking  singleflight.Group
	clock   func() time.Time
	timeout time.Duration
	// ended, if not nil, tells an approval that has run out by its own terms. The API server is then asked as often as after a refusal.
	ended func(value T, now time.Time) bool
}

type answer[T any] struct {
	value T
	// given is when the API server gave it, and tried when it was last asked.
	given, tried time.Time
}

func newMemo[T any]() *memo[T] {
	return &memo[T]{yes: lru.New(memoSize), no: lru.New(memoSize), clock: time.Now, timeout: askTimeout}
}

func (m *memo[T]) get(ctx context.Context, key [sha256.Size]byte, ask func(context.Context) (value T, yes bool, err error)) (T, error) {
	now := m.clock()
	if found, ok := m.no.Get(key); ok && now.Sub(found.(answer[T]).given) < noFor {
		return found.(answer[T]).value, nil
	}
	found, _ := m.yes.Get(key)
	old, _ := found.(answer[T])
	usable := now.Sub(old.given) < outageFor
	fresh := now.Sub(old.given) < yesFor && (m.ended == nil || !m.ended(old.value, now))
	if fresh || usable && now.Sub(old.tried) < noFor {
		return old.value, nil
	}
	value, err, _ := m.asking.Do(string(key[:]), func() (any, error) {
		// Others wait for the same answer, so it must not end with this caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
		defer cancel()
		value, yes, err := ask(ctx)
		switch {
		case err != nil && usable:
			m.yes.Add(key, answer[T]{old.value, old.given, m.clock()})
			return old.value, nil
		case err != nil:
		case yes:
			m.yes.Add(key, answer[T]{value, now, now})
		default:
			m.yes.Remove(key)
			m.no.Add(key, answer[T]{value, now, now})
		}
		return value, err
	})
	return value.(T), err
}
