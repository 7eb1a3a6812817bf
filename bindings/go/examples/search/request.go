package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

const defaultK = 10

var byteOrderMark = []byte("\ufeff")

// maxBody leaves room for full-precision numbers, each on an indented line of its own.
func (c catalog) maxBody() int64 { return 64<<10 + 64*int64(c.dimensions) }

// readQuery returns a request's query, or else an HTTP status and what is wrong.
func (c catalog) readQuery(w http.ResponseWriter, r *http.Request) (query, int, error) {
	tooLarge := r.ContentLength > c.maxBody()
	var body []byte
	var err error
	if !tooLarge {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, c.maxBody()))
	}
	if tooLarge || errors.As(err, new(*http.MaxBytesError)) {
		return query{}, http.StatusRequestEntityTooLarge, fmt.Errorf("the body has more than %d bytes", c.maxBody())
	}
	if err != nil {
		return query{}, http.StatusBadRequest, fmt.Errorf("reading the body: %w", err)
	}
	q, err := c.parseQuery(body)
	return q, http.StatusBadRequest, err
}

func (c catalog) parseQuery(body []byte) (query, error) {
	request := struct {
		Vector numbers `json:"vector"`
		K      int     `json:"k"`
	}{K: defaultK}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return query{}, fmt.Errorf(`the body must be like {"vector": [0.1, 0.7], "k": 5}: %w`, explainJSON(err))
	}
	if _, err := decoder.Token(); err != io.EOF {
		return query{}, errors.New("the body has more after its JSON object")
	}

	switch {
	case request.Vector == nil:
		return query{}, errors.New(`"vector" is missing`)
	case len(request.Vector) != c.dimensions:
		return query{}, fmt.Errorf(`"vector" has %d dimensions, but the set has %d`, len(request.Vector), c.dimensions)
	case request.K < 1 || min(request.K, c.count) > maxK:
		return query{}, fmt.Errorf(`"k" is %d, but must be from 1 to %d`, request.K, maxK)
	}
	vector, zero := appendUnit(nil, request.Vector)
	if zero {
		return query{}, errors.New(`"vector" is all zeros, and so has no direction to compare`)
	}
	return query{vector: vector, k: min(request.K, c.count)}, nil
}

// explainJSON speaks of the text rather than of Go's types.
func explainJSON(err error) error {
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case errors.As(err, &wrongType) && wrongType.Field == "":
		return fmt.Errorf("found a JSON %s", wrongType.Value)
	case errors.As(err, &wrongType):
		return fmt.Errorf("%q cannot be the JSON %s", wrongType.Field, wrongType.Value)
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
