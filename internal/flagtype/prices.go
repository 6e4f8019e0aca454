package flagtype

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/predictor/price"
)

// maxPriceFile leaves room for all instance types of the large clouds.
const maxPriceFile = 4 << 20

// AddPrices adds the flags that make a price list. The others go before the file, in whatever order they are given.
// A second file replaces the first, since the two may differ in period and currency.
func AddPrices(f *pflag.FlagSet, list *price.List) {
	var byFlag price.List
	f.Func("price", "`prices` by node name or instance type, as m5.large=0.096,m5.large/spot=0.035,*=0.2, or by core, GiB and GPU, as cpu=0.03,memory=0.004,gpu=0.9", func(text string) error {
		if err := setPrices(&byFlag, text); err != nil {
			return err
		}
		return setPrices(list, text)
	})
	f.Func("price-file", "a YAML `file` with currency, period and prices", func(path string) error {
		file, err := readPrices(path)
		if err != nil {
			return err
		}
		list.Prices = file.Prices
		maps.Copy(list.Prices, byFlag.Prices)
		if !f.Changed("currency") {
			list.Currency = file.Currency
		}
		if !f.Changed("price-period") {
			list.Period = file.Period
		}
		return nil
	})
	f.StringVar(&list.Currency, "currency", "", "the `name` of the prices' currency")
	f.StringVar((*string)(&list.Period), "price-period", string(price.Hour), "the `period` that a price is for: hour or month")
}

func setPrices(list *price.List, text string) error {
	for part := range strings.SplitSeq(text, ",") {
		name, number, _ := strings.Cut(part, "=")
		amount, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || strings.TrimSpace(name) == "" {
			return errors.New("give NAME=NUMBER, such as m5.large=0.096 or cpu=0.03")
		}
		list.Set(name, amount)
	}
	return nil
}

func readPrices(path string) (price.List, error) {
	file, err := os.Open(path)
	if err != nil {
		return price.List{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPriceFile+1))
	if err != nil {
		return price.List{}, err
	}
	if len(text) > maxPriceFile {
		return price.List{}, fmt.Errorf("it is larger than %d MiB", maxPriceFile>>20)
	}
	return ParsePrices(text)
}

// ParsePrices reads the YAML of a price list, and checks it.
func ParsePrices(text []byte) (price.List, error) {
	const example = "{currency: USD, period: hour, prices: {m5.large: 0.096}}"
	// A pointer tells a price that was left empty from one of 0.
	var written struct {
		Currency string              `json:"currency"`
		Period   string              `json:"period"`
		Prices   map[string]*float64 `json:"prices"`
	}
	if err := yaml.UnmarshalStrict(text, &written); err != nil {
		return price.List{}, fmt.Errorf("it is not YAML such as %s: %.300w", example, err)
	}
	list := price.List{Currency: written.Currency, Period: cmp.Or(price.Period(strings.ToLower(written.Period)), price.Hour)}
	for name, amount := range written.Prices {
		if amount == nil || strings.TrimSpace(name) == "" {
			return price.List{}, fmt.Errorf("%q lacks a name or a number", name)
		}
		list.Set(name, *amount)
	}
	switch {
	case list.Empty():
		return price.List{}, errors.New("it has no prices; write it as in " + example)
	case len(list.Prices) < len(written.Prices):
		return price.List{}, errors.New("two of its names differ only in letter case or spaces")
	}
	return list, list.Validate()
}
