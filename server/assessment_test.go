package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAnAssessmentOutlastsARestart(t *testing.T) {
	s := start(t)
	if code, body := s.get(t, "/v1/assessment"); code != http.StatusOK || strings.Contains(body, "summary") {
		t.Errorf("before any was published: %d %s", code, body)
	}
	s.try(t, http.MethodPut, "/v1/assessment", `{"summary": {"headline": ["It costs much."], "saving": 7}, "steps": [{"title": "1. Fit"}]}`)
	for refusal, body := range map[string]string{
		"needs a summary":  `{}`,
		"may have 512 KiB": `{"summary": {"headline": ["` + strings.Repeat("x", 600<<10) + `"]}}`,
	} {
		_, answer := s.try(t, http.MethodPut, "/v1/assessment", body)
		wantText(t, answer, refusal)
	}
	s.advance(time.Hour)
	s = s.restart(t)
	_, body := s.get(t, "/v1/assessment")
	wantText(t, body, "It costs much.", "1. Fit", "2026-03-11T12:00:00Z")
	_, body = s.get(t, "/v1/overview")
	wantText(t, body, "It costs much.")
}
