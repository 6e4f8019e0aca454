package plancmd

import (
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"headroom.dev/headroom/clients/internal/slots"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/labelselector"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func addSlot(all *[]v1alpha1.Slot, text string) error {
	slot, err := slots.Parse(text)
	if err == nil && !slices.ContainsFunc(*all, func(s v1alpha1.Slot) bool {
		return s.Start == slot.Start && s.End == slot.End && slices.Equal(s.Days, slot.Days)
	}) {
		*all = append(*all, slot)
	}
	return err
}

// slotText writes a slot as --slot takes it.
func slotText(s *headroomv1.PlanSlot) string {
	has := func(day int) bool {
		return day >= 0 && day < 7 && slices.Contains(s.GetDays(), slots.Weekdays[day][:3])
	}
	var runs []string
	for day, name := range slots.Weekdays {
		switch {
		case !has(day) || has(day-1) && has(day+1):
		case has(day-1) && has(day-2):
			runs[len(runs)-1] += "-" + name[:3]
		default:
			runs = append(runs, name[:3])
		}
	}
	days := strings.Join(runs, ",")
	hours := s.GetStart() + "-" + s.GetEnd()
	if days != "" && hours == "00:00-24:00" {
		return days
	}
	return strings.TrimSpace(days + " " + hours)
}

// addBlackout reads START[..END][=REASON]. A space before the reason would hide a slip such as "2027-11-26 to 2027-11-29".
func addBlackout(blackouts *[]v1alpha1.Blackout, text string) error {
	period, reason, _ := strings.Cut(text, "=")
	start, end, ranged := strings.Cut(period, "..")
	b := v1alpha1.Blackout{Start: strings.TrimSpace(start), End: strings.TrimSpace(end), Reason: strings.TrimSpace(reason)}
	if b.Start == "" || ranged && b.End == "" || strings.Contains(b.Start+b.End, " ") {
		return errors.New(`give START[..END][=REASON], such as "2027-11-26T18:00..2027-11-28=Black Friday"`)
	}
	if !slices.Contains(*blackouts, b) {
		*blackouts = append(*blackouts, b)
	}
	return nil
}

// blackoutText writes a blackout as --blackout takes it.
func blackoutText(b *headroomv1.PlanBlackout) string {
	text := b.GetStart()
	if b.GetEnd() != "" {
		text += ".." + b.GetEnd()
	}
	if b.GetReason() != "" {
		text += "=" + b.GetReason()
	}
	return text
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// addSelector differs from metav1.ParseToLabelSelector in that it takes != and keeps both of two conditions on one label.
func addSelector(s *metav1.LabelSelector, text string) error {
	parsed, err := labels.Parse(text)
	if err != nil {
		return labelselector.ErrSyntax
	}
	requirements, _ := parsed.Requirements()
	for _, r := range requirements {
		operator := selectorOperators[r.Operator()]
		values := r.ValuesUnsorted()
		_, taken := s.MatchLabels[r.Key()]
		switch {
		case operator == "":
			return errors.New("a share plan cannot select by < or >")
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !taken:
			s.MatchLabels = labels.Merge(s.MatchLabels, labels.Set{r.Key(): values[0]})
		default:
			s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
		}
	}
	return nil
}
