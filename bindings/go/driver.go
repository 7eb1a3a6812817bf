package cudrv

// DriverVersion returns the newest CUDA version that NVIDIA's driver supports, as
// 1000*major + 10*minor. A driver that loads but finds no GPU has a version too.
func DriverVersion() (int, error) {
	version, err := get[int32](fnDriverVersion)
	return int(version), err
}

// A DriverCandidate is one place that the search for NVIDIA's driver tried.
type DriverCandidate struct {
	Path    string // the file or library name that was asked for
	Finding string // what was there, in words
	Version int    // as from [DriverVersion], or 0
	Err     error  // nil for a driver with a usable GPU
}

// DriverCandidates returns the places that the search tried, in order, whether or not it found a
// driver. The search happens once in a process; CUDRV_DRIVER_PATH names the one file to try.
func DriverCandidates() ([]DriverCandidate, error) {
	count, err := get[uint32](fnDriverCandidateCount)
	if err != nil {
		return nil, err
	}
	candidates := make([]DriverCandidate, count)
	for i := range candidates {
		c, err := get[cDriverCandidate](fnDriverCandidateGet, i)
		if err != nil {
			return nil, err
		}
		finding := goString(c.finding[:])
		candidates[i] = DriverCandidate{Path: goString(c.path[:]), Finding: finding, Version: int(c.driverVersion)}
		if c.status != 0 {
			candidates[i].Err = &Error{Status: c.status, DriverResult: int(c.driverResult), Message: finding}
		}
	}
	return candidates, nil
}
