package kubernetes

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

//go:embed protobuf.txt
var protobufTable string

// A field is one of a message's, as protobuf.txt describes it.
type field struct {
	name, of        string
	list, keepsZero bool
	isMap           bool
}

type message map[protowire.Number]field

var messages = sync.OnceValue(func() map[string]message {
	all := map[string]message{}
	for line := range strings.Lines(strings.ReplaceAll(protobufTable, "\n ", " ")) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		all[words[0]] = message{}
		for _, word := range words[1:] {
			digits, rest, _ := strings.Cut(word, "=")
			number, _ := strconv.Atoi(digits)
			var f field
			f.name, f.of, _ = strings.Cut(rest, ":")
			f.of, f.list = strings.CutPrefix(cmp.Or(f.of, "string"), "[]")
			f.of, f.isMap = strings.CutPrefix(f.of, "{}")
			f.of, f.keepsZero = strings.CutPrefix(f.of, "*")
			all[words[0]][protowire.Number(number)] = f
		}
	}
	return all
})

var errProtobuf = errors.New("it is not protobuf as Kubernetes clients write it")

// fromProtobuf returns the JSON form of an object. With an error it may still return the part that it could read.
func fromProtobuf(body []byte) (map[string]any, error) {
	body, marked := bytes.CutPrefix(body, []byte("k8s\x00"))
	var d protobufDecoder
	envelope := d.message(messages()["Envelope"], body)
	if !marked || d.err != nil {
		return nil, errProtobuf
	}
	version, _ := envelope["apiVersion"].(string)
	kind, _ := envelope["kind"].(string)
	encoded, _ := envelope["raw"].(string)
	raw, _ := base64.StdEncoding.DecodeString(encoded)

	fields := messages()[version+"/"+kind]
	switch {
	case kind == "DeleteOptions": // it goes by the version of what is deleted
		fields = messages()[kind]
	case fields == nil:
		fields, d.err = messages()["Unlisted"], fmt.Errorf("the protobuf of %s %s is not known", version, kind)
	}
	object := d.message(fields, raw)
	object["apiVersion"], object["kind"] = version, kind
	return object, d.err
}

// A protobufDecoder keeps the first problem that it meets, and reads on where it can.
type protobufDecoder struct{ err error }

func (d *protobufDecoder) fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *protobufDecoder) message(fields message, data []byte) map[string]any {
	object, seen := map[string]any{}, map[protowire.Number]bool{}
	for len(data) > 0 {
		number, value, rest, ok := nextField(data)
		if !ok {
			d.fail(errProtobuf)
			break
		}
		f, known := fields[number]
		switch {
		case !known && !value.isZero(maxZeroDepth):
			d.fail(errors.New("it has protobuf fields that are not known, which are shown by their numbers"))
			text := strings.ToValidUTF8(string(value.bytes), "?")
			object["#"+strconv.Itoa(int(number))] = cmp.Or(text, fmt.Sprint(value.number))
		case !known, f.name == "-":
		case seen[number] && !f.list && !f.isMap: // the server would merge the two
			d.fail(errProtobuf)
		default:
			seen[number] = true
			d.set(object, f, value)
		}
		data = rest
	}
	return object
}

func (d *protobufDecoder) set(object map[string]any, f field, value wireValue) {
	switch {
	case f.isMap:
		entry := d.nested(message{1: {name: "key", of: "string"}, 2: {name: "value", of: f.of, keepsZero: true}}, value)
		key, _ := entry["key"].(string)
		if object[f.name] == nil {
			object[f.name] = map[string]any{}
		}
		object[f.name].(map[string]any)[key] = entry["value"]
	case f.list:
		list, _ := object[f.name].([]any)
		object[f.name] = append(list, d.value(f.of, value))
	case f.name == "_":
		maps.Copy(object, d.nested(messages()[f.of], value))
	default:
		decoded := d.value(f.of, value)
		inner, isMessage := decoded.(map[string]any)
		if f.keepsZero || len(inner) > 0 || !isMessage && !value.isZero(0) {
			object[f.name] = decoded
		}
	}
}

func (d *protobufDecoder) nested(fields message, value wireValue) map[string]any {
	if value.isNumber {
		d.fail(errProtobuf)
	}
	return d.message(fields, value.bytes)
}

func (d *protobufDecoder) value(of string, value wireValue) any {
	if value.isNumber != (of == "int" || of == "bool") || of == "string" && !utf8.Valid(value.bytes) {
		d.fail(errProtobuf)
		return nil
	}
	switch of {
	case "int":
		if value.number != int64(int32(value.number)) { // the server may keep only 32 bits of it
			d.fail(errProtobuf)
		}
		return json.Number(strconv.FormatInt(value.number, 10))
	case "bool":
		return value.number != 0
	case "string":
		return string(value.bytes)
	case "bytes":
		return base64.StdEncoding.EncodeToString(value.bytes)
	}
	object := d.nested(messages()[of], value)
	switch {
	case of == "Quantity", of == "IntOrString" && object["type"] != nil:
		return object["string"]
	case of == "IntOrString":
		return object["int"]
	}
	return object
}

// A wireValue is a field's value. Kubernetes' messages have only these two forms.
type wireValue struct {
	isNumber bool
	number   int64
	bytes    []byte
}

func nextField(data []byte) (number protowire.Number, value wireValue, rest []byte, ok bool) {
	number, form, n := protowire.ConsumeTag(data)
	if n < 0 {
		return 0, value, nil, false
	}
	size := -1
	switch form {
	case protowire.VarintType:
		var bits uint64
		bits, size = protowire.ConsumeVarint(data[n:])
		value = wireValue{isNumber: true, number: int64(bits)}
	case protowire.BytesType:
		value.bytes, size = protowire.ConsumeBytes(data[n:])
	}
	return number, value, data[n+max(size, 0):], size >= 0
}

const maxZeroDepth = 8

// isZero reports whether v is zero, or a message of such. Clients write most fields even when they are not set.
func (v wireValue) isZero(depth int) bool {
	for data := v.bytes; len(data) > 0; {
		_, inner, rest, ok := nextField(data)
		if !ok || depth == 0 || !inner.isZero(depth-1) {
			return false
		}
		data = rest
	}
	return v.number == 0
}
