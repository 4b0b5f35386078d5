/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of a test, from opening the port to closing it. A process may make any number. */
#pragma once

#include "payload/input.h"
#include "payload/pattern.h"
#include "stats/result.h"

struct run_hooks {
    const atomic_bool *interrupted;                       /* Once set, the run drains and ends. */
    void (*each_second)(const struct interval *interval); /* May be NULL. */
    void (*listening)(const struct settings *settings, uint16_t port); /* May be NULL. */
};

/* What the threads of a run share. */
struct test_run {
    const struct settings *settings;
    const struct run_hooks *hooks;
    struct error *error;
    struct pattern pattern;
    struct input *input;             /* NULL without --file. */
    struct cw_region *region;        /* With --zerocopy: the pattern, or the input's ring. */
    struct read_ahead *read_ahead;   /* For replay. */
    struct rx_stats *rx_stats;       /* Set if this process receives datagrams. */
    _Atomic uint32_t rx_queue_count; /* Queues that write to `rx_stats`. */
    struct latency *latency;         /* Set if it sends them too. */
    struct receiver *receiver;       /* For --rx-port. */
    atomic_bool path_is_up;          /* A learning frame has arrived there. */
    struct size_cycle sizes;         /* For udp. */
    uint32_t id;                     /* The run ID in udp's test headers. */
    /*
     * --rate per second, in frames, transactions, bits or nanoseconds of a capture; 0 for no limit.
     */
    double units_per_s;
    _Atomic uint64_t senders_done;
    _Atomic uint64_t downloads; /* Shares of --bytes that the built-in peer has handed out. */

    /* For serve. */
    _Atomic uint64_t listening; /* Queues that are listening. */
    _Atomic uint64_t clients;   /* Open connections. */
    _Atomic uint64_t heard_at;  /* The TSC of the latest event, if --timeout applies; or 0. */
    _Atomic uint64_t done_at;   /* The TSC from which --once may exit; 0 before the first client. */
};

/* Needs the EAL, and complete settings. On failure the result still says how far the run got. */
bool run_once(const struct settings *settings, const struct run_hooks *hooks,
              struct result *result);

/* Reports a sink's failure to open. `option` is the one that sets its address. Returns false. */
bool run_fail_to_listen(struct test_run *run, uint16_t port, int status, const char *option);
