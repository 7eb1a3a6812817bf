package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

const maxLine = 64 << 20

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
	var target any = &record
	if line[0] == '[' {
		target = &record.Vector
	}
	if err := json.Unmarshal(line, target); err != nil {
		return fmt.Errorf("each line must be one JSON array or object: %w", explainJSON(err))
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
