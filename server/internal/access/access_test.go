package access

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAMemoRidesOutAShortOutageOnly(t *testing.T) {
	m, now := newMemo[string](), time.Now()
	m.clock = func() time.Time { return now }
	for i, step := range []struct {
		after time.Duration
		// says is what the API server would answer, and asked whether it gets to.
		says, want string
		asked      bool
	}{
		{0, "down", "error", true},
		{0, "no", "no", true},
		{time.Second, "yes", "no", false},
		{noFor, "yes", "yes", true},
		{yesFor - time.Second, "no", "yes", false},
		{time.Second, "down", "yes", true},
		{time.Second, "down", "yes", false},
		{outageFor, "down", "error", true},
		{0, "yes", "yes", true},
		{yesFor, "no", "no", true},
		{noFor, "down", "error", true},
	} {
		now = now.Add(step.after)
		asked := false
		got, err := m.get(t.Context(), [32]byte{}, func(context.Context) (string, bool, error) {
			asked = true
			if step.says == "down" {
				return "", false, errors.New("down")
			}
			return step.says, step.says == "yes", nil
		})
		if err != nil {
			got = "error"
		}
		if got != step.want || asked != step.asked {
			t.Errorf("step %d: got %s, asked %v", i, got, asked)
		}
	}
}

func TestAMemoAsksAgainOnceAnApprovalHasEnded(t *testing.T) {
	m, start := newMemo[time.Time](), time.Now()
	m.ended = func(expires, now time.Time) bool { return now.After(expires) }
	var asked []int
	for _, second := range []int{0, 29, 31, 35, 41} {
		m.clock = func() time.Time { return start.Add(time.Duration(second) * time.Second) }
		// The API server allows for clocks that differ, so it goes on approving for a while.
		_, err := m.get(t.Context(), [32]byte{}, func(context.Context) (time.Time, bool, error) {
			asked = append(asked, second)
			return start.Add(30 * time.Second), true, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(asked, []int{0, 31, 41}) {
		t.Errorf("it asked in the seconds %v", asked)
	}
}

// A reviewer stands for an API server that gives every token the same verdict.
type reviewer struct {
	client.Client
	approves bool
}

func (r reviewer) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authenticationv1.TokenReview)
	review.Status.Authenticated = r.approves
	review.Status.User.Username = "ada"
	return nil
}

func TestATokenIsReviewedAgainOnceItHasExpired(t *testing.T) {
	// Nothing is sent to this address, since a reviewer takes the client's place.
	k, err := newCluster(&rest.Config{Host: "https://cluster.invalid"})
	if err != nil {
		t.Fatal(err)
	}
	start := time.Now()
	expiry := jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(start.Add(30 * time.Second))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, expiry).SignedString([]byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		after    time.Duration
		approves bool
		want     string
	}{{0, true, "ada"}, {20 * time.Second, false, "ada"}, {31 * time.Second, false, ""}} {
		k.api = reviewer{approves: step.approves}
		k.callers.clock = func() time.Time { return start.Add(step.after) }
		got, err := k.review(t.Context(), token)
		if err != nil || got.Username != step.want {
			t.Errorf("after %v: got %q, %v, want %q", step.after, got.Username, err, step.want)
		}
	}
}

func TestTokenFiles(t *testing.T) {
	const secret = "0123456789abcdef"
	for _, text := range []string{
		secret + ",n1,agent,node-1", "# People\n\nToken;Name;Role;Node\n" + secret + "; n1; Agent; node-1;;\n;;;\n", `"` + secret + `"` + "\t\"n1\"\tagent\tnode-1",
	} {
		all, err := parseTokens([]byte(text))
		if c, _ := all.find(secret); err != nil || len(all) != 1 || c.Username != "n1" || c.role != agent || c.node != "node-1" {
			t.Errorf("%q: got %v, %v", text, all, err)
		}
	}
	for text, want := range map[string]string{
		secret:                                      "line 1: write token,name,role",
		"\nshort,n,admin":                           "line 2: a token needs",
		secret + ",n," + secret:                     "the role must be",
		secret + ",n,agent":                         "agent,node",
		secret + ",n,admin,node-1":                  "agent,node",
		secret + ",n,agent,node-1,node-2":           "agent,node",
		secret + ",n,admin\n" + secret + ",m,admin": "the same token",
	} {
		if _, err := parseTokens([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
