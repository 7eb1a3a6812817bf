package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

const (
	maxLine   = 64 << 20
	splitJSON = "`jq -c '.[]'` turns one JSON array into such lines"
)

// readJSONLines reads a vector from each line: an array, or an object with a "vector" or an
// "embedding". An object's "id" comes back in its matches, and its other fields are ignored.
func readJSONLines(set *vectorSet, r *bufio.Reader, _ int64) error {
	set.ids = make(map[int]json.RawMessage)
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), byteOrderMark))
		if len(line) == 0 {
			continue
		}
		if err := addLine(set, line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d has more than %d bytes", number, maxLine)
	}
	return lines.Err()
}

func addLine(set *vectorSet, line []byte) error {
	if !utf8.Valid(line) {
		return errors.New("the text is not UTF-8")
	}
	var record struct {
		ID                json.RawMessage
		Vector, Embedding numbers
	}
	var err error
	switch line[0] {
	case '{':
		err = json.Unmarshal(line, &record)
	case '[':
		if err = json.Unmarshal(line, &record.Vector); len(line) == 1 || errors.Is(err, errNested) {
			return errors.New("each vector must have a line of its own, and " + splitJSON)
		}
	default:
		return fmt.Errorf("it begins with %.20q, but must be a JSON array or object", line)
	}
	if err != nil {
		return explainJSON(line, err)
	}
	if record.Vector == nil {
		record.Vector = record.Embedding
	}
	if record.Vector == nil {
		return errors.New(`the object has no "vector" or "embedding"`)
	}
	if record.ID != nil {
		set.ids[set.count] = record.ID
	}
	return set.add(record.Vector)
}
