package duplex

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"
)

func TestTheAnswerMayStartBeforeTheRequestEnds(t *testing.T) {
	echo := httptest.NewServer(Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		_, _ = io.Copy(w, r.Body)
	})))
	defer echo.Close()
	target := &url.URL{Scheme: "http", Host: echo.Listener.Addr().String()}
	proxy := httptest.NewServer(Handler(httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	body, sender := io.Pipe()
	context.AfterFunc(ctx, func() { _ = sender.CloseWithError(ctx.Err()) })
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, proxy.URL, body)
	if err != nil {
		t.Fatal(err)
	}
	response, err := proxy.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.WriteString(sender, "a plan")
	_ = sender.Close()
	if answer, err := io.ReadAll(response.Body); err != nil || string(answer) != "a plan" {
		t.Errorf("the answer is %q (%v)", answer, err)
	}
}
