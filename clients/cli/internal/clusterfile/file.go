package clusterfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"headroom.dev/headroom/clients/cli/internal/manifest"
)

const (
	// maxObject is several times what an API server stores. A YAML file up to this size is read whole, and so may have anchors.
	maxObject = 8 << 20
	// maxObjects is several times Kubernetes' largest cluster.
	maxObjects = 2_000_000
	// maxParts bounds the memory of a decoded object, in which an empty container takes 400 bytes.
	maxParts = 100_000
	maxDepth = 4
	// Command writes a file with all that a plan reads.
	Command = "kubectl get nodes,pods,deployments,pdb,quota,pvc,pv,csinodes,namespaces -A -o json"
)

var errLarge = fmt.Errorf("an object is larger than %d MiB", maxObject>>20)

// A reading is that of one file of JSON or YAML.
type reading struct {
	of  *Reader
	ctx context.Context
	in  io.Reader
	// sinceObject counts the bytes that were read since the last object.
	sinceObject int
	objects     int
	// recognised says that the file has had an object with a kind.
	recognised bool
	// depth counts the lists that it is in.
	depth int
	file  manifest.File
}

func (r *reading) Read(p []byte) (int, error) {
	if r.sinceObject > 2*maxObject {
		return 0, errLarge
	}
	n, err := r.in.Read(p[:min(len(p), 1<<20)])
	r.sinceObject += n
	return n, cmp.Or(r.ctx.Err(), err)
}

// readText takes JSON or YAML, with lists or single objects, and with or without the logs of a dump between them.
func readText(ctx context.Context, file io.Reader, of *Reader) error {
	r := &reading{of: of, ctx: ctx, in: withoutLogs(ctx, manifest.Text(file))}
	head, err := io.ReadAll(io.LimitReader(r, maxObject))
	whole := io.MultiReader(bytes.NewReader(head), r)
	switch {
	case err != nil:
	case len(head) < maxObject && !kyaml.IsJSONBuffer(head):
		err = r.documents(head)
	case kyaml.IsJSONBuffer(head) || bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")):
		r.sinceObject = 0
		err = r.json(whole)
	default:
		err = r.yaml(whole)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is cut short after %d objects", r.objects)
	}
	return err
}

// notKubernetes marks an error as that of a foreign file, unless the file has had objects.
func (r *reading) notKubernetes(err error) error {
	if r.recognised {
		return err
	}
	return foreignError{err}
}

func (r *reading) documents(text []byte) error {
	documents, err := r.file.Split(text)
	if err != nil && strings.Contains(err.Error(), `key "items" already set`) {
		return errors.New("it has several lists; put a line of --- between them, or give each its own --file")
	}
	for _, document := range documents {
		if err == nil {
			// In YAML, a list of one kind names that after its items.
			err = r.value(newDecoder(bytes.NewBuffer(document)), typeOf(document))
		}
	}
	return err
}

func newDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (r *reading) json(in io.Reader) error {
	for d := newDecoder(in); ; {
		if err := r.value(d, metav1.TypeMeta{}); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// value reads an object, a list or an array. own is its type, if that has been looked up.
func (r *reading) value(d *jsontext.Decoder, own metav1.TypeMeta) error {
	switch next := d.PeekKind(); next {
	case '[':
		return r.items(d, metav1.TypeMeta{})
	case '{':
	default:
		_, err := d.ReadToken()
		return cmp.Or(err, r.notKubernetes(errors.New("it does not hold Kubernetes objects; write them with: "+Command)))
	}
	_, err := d.ReadToken()
	if err != nil {
		return err
	}
	members, isList, err := r.members(d, own)
	if err != nil {
		return err
	}
	if isList {
		return wholeList(members)
	}
	text, err := jsonv2.Marshal(members, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	return r.object(text, metav1.TypeMeta{})
}

// members reads the rest of a JSON object. If that is a list, its items are passed on one by one, and are not among the members.
func (r *reading) members(d *jsontext.Decoder, own metav1.TypeMeta) (members map[string]jsontext.Value, isList bool, _ error) {
	members = map[string]jsontext.Value{}
	for d.PeekKind() == '"' {
		var name string
		if err := jsonv2.UnmarshalDecode(d, &name); err != nil {
			return nil, false, err
		}
		if name == "items" && d.PeekKind() == '[' {
			isList = true
			if err := r.items(d, itemType(members, own)); err != nil {
				return nil, false, err
			}
			continue
		}
		text, err := d.ReadValue()
		if err != nil {
			return nil, false, err
		}
		members[name] = text.Clone()
	}
	_, err := d.ReadToken()
	return members, isList, err
}

// itemType gives the type of the items in a list of one kind, which do not name it themselves.
func itemType(members map[string]jsontext.Value, list metav1.TypeMeta) metav1.TypeMeta {
	kind := strings.TrimSuffix(cmp.Or(strings.Trim(string(members["kind"]), `"`), list.Kind), "List")
	if kind == "" {
		return metav1.TypeMeta{}
	}
	return metav1.TypeMeta{APIVersion: cmp.Or(strings.Trim(string(members["apiVersion"]), `"`), list.APIVersion), Kind: kind}
}

// wholeList refuses a part of a list, which would make nodes look emptier than they are.
func wholeList(members map[string]jsontext.Value) error {
	// kubectl writes the version before the items and the kind after them. YAML has no other sign of an end.
	if members["apiVersion"] != nil && members["kind"] == nil {
		return io.ErrUnexpectedEOF
	}
	var meta struct {
		Continue string `json:"continue"`
	}
	if jsonv2.Unmarshal(members["metadata"], &meta) == nil && meta.Continue != "" {
		return errors.New("it is only one page of a list; write it with: " + Command)
	}
	return nil
}

func (r *reading) items(d *jsontext.Decoder, itemType metav1.TypeMeta) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		var text jsontext.Value
		text, err = d.ReadValue()
		if err == nil {
			err = r.object(text, itemType)
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}
