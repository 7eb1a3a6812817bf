/* What matters of the CUDA toolkit's stub: error 34, and no output written. */

int cuDriverGetVersion(const int *version);

int cuDriverGetVersion(const int *version) {
    (void)version;
    return 34;
}
