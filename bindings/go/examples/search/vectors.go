package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxDimensions = 1 << 16
	maxVectors    = 1<<31 - 1 // the kernels count in 32 bits
)

// A catalog is what the service keeps of a set once its values are on the device.
type catalog struct {
	count, dimensions int
	ids               map[int]json.RawMessage // by index, of the vectors that have one
}

// A vectorSet holds vectors of length 1. A zero vector stays as it is, and scores 0 for any query.
type vectorSet struct {
	catalog
	values []float32
}

func (s *vectorSet) vector(i int) []float32 { return s.values[i*s.dimensions:][:s.dimensions] }

func (s *vectorSet) add(vector []float64) error {
	if s.count == 0 {
		if err := checkDimensions(len(vector)); err != nil {
			return err
		}
		s.dimensions = len(vector)
	}
	if len(vector) != s.dimensions {
		return fmt.Errorf("vector %d has %d dimensions, but the first has %d", s.count, len(vector), s.dimensions)
	}
	if s.count == maxVectors {
		return fmt.Errorf("there are more than %d vectors", maxVectors)
	}
	if i := slices.IndexFunc(vector, notFinite); i >= 0 {
		return fmt.Errorf("element %d of vector %d is %v", i, s.count, vector[i])
	}
	s.values, _ = appendUnit(s.values, vector)
	s.count++
	return nil
}

func notFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }

func checkDimensions(n int) error {
	if n < 1 || n > maxDimensions {
		return fmt.Errorf("a vector has %d dimensions, but must have from 1 to %d", n, maxDimensions)
	}
	return nil
}

// appendUnit appends a finite vector, scaled to length 1 unless it is zero.
func appendUnit(to []float32, vector []float64) (extended []float32, zero bool) {
	// Dividing by the largest element first keeps the squares from overflowing or vanishing.
	var largest, squares float64
	for _, x := range vector {
		largest = max(largest, math.Abs(x))
	}
	if largest == 0 {
		return append(to, make([]float32, len(vector))...), true
	}
	for _, x := range vector {
		squares += (x / largest) * (x / largest)
	}
	scale := 1 / math.Sqrt(squares)
	to = slices.Grow(to, len(vector))
	for _, x := range vector {
		to = append(to, float32(x/largest*scale))
	}
	return to, false
}

// loadVectors reads a file in the format that its extension names.
func loadVectors(path string) (*vectorSet, error) {
	var read func(*vectorSet, *bufio.Reader, int64) error
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npy":
		read = readNPY
	case ".fvecs":
		read = readFvecs
	case ".jsonl", ".ndjson":
		read = readJSONLines
	case ".json":
		return nil, fmt.Errorf("%s: JSON is read only from a .jsonl file with a vector on each line; %s", path, splitJSON)
	default:
		return nil, fmt.Errorf("%s: only .npy, .fvecs and .jsonl files are read; convert it to one of those", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}

	set := new(vectorSet)
	err = read(set, bufio.NewReaderSize(file, 1<<20), info.Size())
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file is cut off after %d vectors", set.count)
	}
	if err == nil && set.count == 0 {
		err = errors.New("the file has no vectors")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return set, nil
}

// readFvecs reads vectors that are each a count and then that many float32s, all little-endian.
func readFvecs(set *vectorSet, r *bufio.Reader, size int64) error {
	var raw []byte
	var vector []float64
	for {
		var dimensions int32
		if err := binary.Read(r, binary.LittleEndian, &dimensions); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := checkDimensions(int(dimensions)); err != nil {
			return fmt.Errorf("vector %d is damaged, or this is no .fvecs file: %w", set.count, err)
		}
		if len(vector) != int(dimensions) {
			raw, vector = make([]byte, 4*dimensions), make([]float64, dimensions)
		}
		if set.count == 0 {
			set.values = make([]float32, 0, size/4)
		}
		if _, err := io.ReadFull(r, raw); err != nil {
			return err
		}
		for i := range vector {
			vector[i] = decodeFloat(binary.LittleEndian, raw[4*i:][:4])
		}
		if err := set.add(vector); err != nil {
			return err
		}
	}
}

// decodeFloat reads an IEEE 754 number of 2, 4 or 8 bytes.
func decodeFloat(order binary.ByteOrder, raw []byte) float64 {
	switch len(raw) {
	case 2:
		return fromHalf(order.Uint16(raw))
	case 4:
		return float64(math.Float32frombits(order.Uint32(raw)))
	}
	return math.Float64frombits(order.Uint64(raw))
}

func fromHalf(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}
