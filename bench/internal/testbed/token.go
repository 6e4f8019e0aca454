package testbed

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// tokenLeeway is how long the API server accepts a token past its expiry, to allow for clocks that differ.
const tokenLeeway = time.Minute

// ShortToken is a service account's token that the API server refuses after some time. It issues none for less than
// ten minutes, so this signs one of its tokens again, with its own key and an earlier expiry.
func (c *Cluster) ShortToken(t testing.TB, token string, accepted time.Duration) string {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	check(t, err)
	claims := jwt.MapClaims{}
	parsed, _, err := jwt.NewParser().ParseUnverified(token, claims)
	check(t, err)
	expiry := time.Now().Add(accepted - tokenLeeway)
	issued := expiry.Add(-10 * time.Minute)
	claims["exp"] = expiry.Unix()
	claims["iat"] = issued.Unix()
	claims["nbf"] = issued.Unix()
	short, err := parsed.SignedString(pair.PrivateKey)
	check(t, err)
	return short
}
