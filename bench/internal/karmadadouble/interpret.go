package karmadadouble

import (
	"bytes"
	"encoding/json"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"
	luajson "layeh.com/gopher-json"
)

// interpret runs a script in the same Lua as Karmada does, with the two functions of its library that ours calls.
func interpret(script string, w *object) (replicas int64, requirements fields, _ error) {
	l := lua.NewState()
	defer l.Close()
	l.PreloadModule("kube", func(l *lua.LState) int {
		l.Push(l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{"getResourceQuantity": quantity, "accuratePodRequirements": podRequirements}))
		return 1
	})
	if err := l.DoString(script); err != nil {
		return 0, nil, err
	}
	if err := l.CallByParam(lua.P{Fn: l.GetGlobal("GetReplicas"), NRet: 2, Protect: true}, toLua(l, w.Object)); err != nil {
		return 0, nil, err
	}
	err := fromLua(l.Get(-1), &requirements)
	return int64(l.ToInt(-2)), requirements, err
}

func toLua(l *lua.LState, v any) lua.LValue {
	data, _ := json.Marshal(v)          // It came from JSON.
	value, _ := luajson.Decode(l, data) // And so it can be read.
	return value
}

// fromLua drops empty tables, which could be lists or objects.
func fromLua(v lua.LValue, into any) error {
	data, err := luajson.Encode(v)
	if err != nil {
		return err
	}
	return json.Unmarshal(bytes.ReplaceAll(data, []byte("[]"), []byte("null")), into)
}

func quantity(l *lua.LState) int {
	q := resource.MustParse(l.OptString(1, "0"))
	l.Push(lua.LNumber(q.AsApproximateFloat64()))
	return 1
}

func podRequirements(l *lua.LState) int {
	var pod corev1.Pod
	if err := fromLua(l.CheckTable(1), &pod); err != nil {
		l.RaiseError("%v", err)
	}
	result := fields{}
	if requests := helpers.PodRequests(&pod, helpers.PodResourcesOptions{}); len(requests) > 0 {
		result["resourceRequest"] = requests
	}
	if spec := pod.Spec; spec.NodeSelector != nil || spec.Tolerations != nil {
		result["nodeClaim"] = fields{"nodeSelector": spec.NodeSelector, "tolerations": spec.Tolerations}
	}
	if len(result) == 0 {
		result = nil
	}
	l.Push(toLua(l, result))
	return 1
}
