package extender

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

func TestTheSchedulersOwnFormTakesTheQuickWay(t *testing.T) {
	body, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: web("a"), NodeNames: &[]string{"a.b", "c-1"}})
	if names, _ := cutNames(nil, body); !reflect.DeepEqual(names, [][]byte{[]byte("a.b"), []byte("c-1")}) {
		t.Errorf("got %q from %s", names, body)
	}
}

func FuzzCutNames(f *testing.F) {
	for _, list := range []string{`"a","b"]}`, `""]}` + "\n", `]}`, `"a",]}`, `"a""b"]}`, `"a", "b"]}`, `"\u0061"]}`, `"a\"]}`, "\"\xff\"]}", `"a"],"B":["b"]}`, `"a"]}}`} {
		f.Add(`{"Pod":{}` + namesMember + list)
		f.Add(`{"Pod":{"a":1` + namesMember + list)
	}
	f.Fuzz(func(t *testing.T, body string) {
		names, rest := cutNames(nil, []byte(body))
		if len(names) == 0 {
			if string(rest) != body {
				t.Fatalf("without names, the rest is %s", rest)
			}
			return
		}
		var got, want map[string]any
		// A call without other members has no Pod, and is refused for that.
		if json.Unmarshal(rest, &got) != nil || len(got) == 0 {
			return
		}
		var list []any
		for _, name := range names {
			list = append(list, string(name))
		}
		got["NodeNames"] = list
		if err := json.Unmarshal([]byte(body), &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v, %v", got, want, err)
		}
	})
}

func TestEachByteIsJudgedInEachPlace(t *testing.T) {
	for b := range 256 {
		for place := range 19 {
			text := bytes.Repeat([]byte("!"), 19)
			text[place] = byte(b)
			want := len(text)
			if b < ' ' || b > 127 || b == '"' || b == '\\' {
				want = place
			}
			if got := countPlain(text); got != want {
				t.Fatalf("%q starts with %d plain bytes, not %d", text, want, got)
			}
		}
	}
}
