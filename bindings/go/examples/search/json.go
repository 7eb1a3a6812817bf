package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

var (
	byteOrderMark = []byte("\ufeff")
	// Python writes these, though they are not JSON.
	notFiniteWord = regexp.MustCompile(`^(NaN|Infinity)`)

	errNested = errors.New("the vector holds arrays or objects, not numbers")
)

// explainJSON speaks of the text rather than of Go's types.
func explainJSON(text []byte, err error) error {
	var wrongType *json.UnmarshalTypeError
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax) && syntax.Offset > 0:
		if word := notFiniteWord.Find(text[syntax.Offset-1:]); word != nil {
			return fmt.Errorf("%s, at byte %d, is not a finite number", word, syntax.Offset)
		}
		return fmt.Errorf("the JSON is invalid at byte %d: %w", syntax.Offset, err)
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case errors.As(err, &wrongType) && wrongType.Field == "":
		return fmt.Errorf("found a JSON %s", wrongType.Value)
	case errors.As(err, &wrongType):
		return fmt.Errorf("%q is the JSON %s, not a plain integer", wrongType.Field, wrongType.Value)
	}
	return err
}

// numbers is a JSON array of finite numbers. A []float64 would take null, which is how many
// libraries write NaN, for a zero.
type numbers []float64

func (n *numbers) UnmarshalJSON(text []byte) error {
	elements, isArray := bytes.CutPrefix(text, []byte("["))
	if !isArray {
		return fmt.Errorf("the vector is %.20s, not an array", text)
	}
	// The decoder has checked the syntax, so whatever is not a number fails to parse as one.
	elements = bytes.TrimSpace(elements[:len(elements)-1])
	*n = make(numbers, 0, bytes.Count(elements, []byte(","))+1)
	if len(elements) == 0 {
		return nil
	}
	if elements[0] == '[' || elements[0] == '{' {
		return errNested
	}
	for element := range bytes.SplitSeq(elements, []byte(",")) {
		element = bytes.TrimSpace(element)
		value, err := strconv.ParseFloat(string(element), 64)
		if err != nil {
			return fmt.Errorf("element %d of the vector is %.20s, not a finite number", len(*n), element)
		}
		*n = append(*n, value)
	}
	return nil
}
