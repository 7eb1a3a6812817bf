/* The search for NVIDIA's driver, which runs once in a process. */
#pragma once

#include "driver/probe.h"

enum { MOST_CANDIDATES = 8 };

typedef struct {
    probe_report best;   /* the driver, or else the most telling failure */
    cudrv_error failure; /* why no GPU is usable; its status is CUDRV_OK when one is */
    uint32_t fork_generation;
    uint32_t candidate_count;
    cudrv_driver_candidate candidates[MOST_CANDIDATES];
} driver_search;

/* Tries up to MOST_CANDIDATES names in turn, and fills in all but `failure`. */
void search_among(const char *const *names, uint32_t count, driver_search *out);

/* Searches the places that the environment and the system call for, on the first call. The
 * result never changes. */
const driver_search *search_for_driver(void);

/* Sets *out to a driver that has a GPU, and that this process can use. */
cudrv_status usable_driver(const probe_report **out, cudrv_error *error);
