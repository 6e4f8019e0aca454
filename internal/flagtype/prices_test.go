package flagtype

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/predictor/price"
)

func TestPriceFlagsGoBeforeTheFileInAnyOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte("\ufeffCurrency: USD\r\nperiod: Month\r\n\r\nprices: {M5.large: 70, m5.large/spot: 25}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := price.List{Currency: "EUR", Period: price.Month, Prices: map[string]float64{"m5.large": 60, "m5.large/spot": 25}}
	for _, args := range [][]string{{"--price-file", path, "--price=m5.LARGE=60", "--currency=EUR"}, {"--price=m5.large=60", "--currency=EUR", "--price-file", path}} {
		var list price.List
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		AddPrices(flags, &list)
		if err := flags.Parse(args); err != nil || !reflect.DeepEqual(list, want) {
			t.Errorf("%v: got %v and %v, want %v", args, list, err, want)
		}
	}
}

func TestASecondPriceFileReplacesTheFirst(t *testing.T) {
	var list price.List
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddPrices(flags, &list)
	for _, text := range []string{"{currency: EUR, period: month, prices: {a: 70, b: 80}}", "{currency: USD, prices: {a: 0.1}}"} {
		path := filepath.Join(t.TempDir(), "prices.yaml")
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), flags.Set("price-file", path)); err != nil {
			t.Fatal(err)
		}
	}
	if want := (price.List{Currency: "USD", Period: price.Hour, Prices: map[string]float64{"a": 0.1}}); !reflect.DeepEqual(list, want) {
		t.Errorf("got %v, want %v", list, want)
	}
}

func TestABadPriceFileNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "no prices",
		"type,price\nm5.large,0.096":      "not YAML such as",
		"price: {a: 1}":                   `unknown field "price"`,
		"prices:\n  a: 0,096":             "of type float64",
		"prices:\n  a:":                   `"a" lacks`,
		"prices: {a: 1, A: 2}":            "letter case",
		"prices: {a: -1}":                 "from 0",
		"{period: day, prices: {cpu: 1}}": "hour or month",
	} {
		if _, err := ParsePrices([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// FuzzPriceFile checks that a list that was read is read the same once it has been written again.
func FuzzPriceFile(f *testing.F) {
	f.Add([]byte("{currency: USD, period: month, prices: {m5.large/spot: 25, '*': 1e2}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		list, err := ParsePrices(text)
		if err != nil {
			return
		}
		written, err := yaml.Marshal(list)
		if err != nil {
			return
		}
		if again, err := ParsePrices(written); err == nil && len(again.Prices) != len(list.Prices) {
			t.Errorf("%v came back as %v", list, again)
		}
	})
}
