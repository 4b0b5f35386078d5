/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Applications that load a LAN through the public API: groups of TCP clients with their server, and
 * senders that saturate a queue. Sockets act on events alone.
 *
 * A client sends a request, reads the response and repeats. A bulk flow is one endless response.
 */
#pragma once

#include "lan.h"

#define ENDLESS (UINT64_C(1) << 50)
#define MAX_GROUPS 16
/* The ephemeral ports must be enough for a group. */
#define MAX_GROUP_SIZE 10000
#define MAX_FLOODS 4

/* What a client does once it has read `read_limit` bytes. */
enum client_kind {
    CLIENT_HEALTHY, /* It has no limit. */
    CLIENT_STALLS,  /* It stops reading, but its TCP still answers. */
    CLIENT_DIES,    /* No frame of its reaches the server again. */
};

struct group_config {
    uint32_t size;
    bool far_server;   /* By default the server is at the near end. */
    uint32_t request;  /* Bytes; default 64. */
    uint64_t response; /* Bytes, or ENDLESS. With 0 the test calls flow_respond(). */
    uint64_t rounds;   /* Requests of each client; default no limit. */
    enum client_kind kind;
    uint64_t read_limit;
    uint32_t receive_buffer;  /* Of each client. */
    uint64_t user_timeout_ns; /* Of the server. */
    bool zerocopy;            /* The server, at the near end, sends from `traffic.region`. */
    /* The rest is for both ends. */
    const char *congestion;
    bool ecn;
    enum cw_pacing pacing;
    uint64_t max_rate;
    uint32_t send_buffer;
};

/* Every cookie points to one of these. */
struct handler {
    void (*on_event)(struct handler *handler, const struct cw_event *event);
};

/* One end of a connection. */
struct flow_end {
    struct handler handler;
    struct tcp_flow *flow;
    struct cw_tcp *conn;
    uint64_t to_send; /* Since the start of the stream, like the next two. */
    uint64_t sent;
    uint64_t received;
    struct cw_tracker *tracker; /* If it sends without copying. */
    uint64_t released;          /* As of the latest CW_EVENT_RELEASED. */
    bool blocked;               /* A send fell short, and CW_EVENT_WRITABLE has not come yet. */
};

struct tcp_flow {
    struct group *group;
    struct flow_end client;
    struct flow_end server;
    uint64_t mark; /* What the client had received at group_mark(). */
};

struct group {
    struct handler handler;
    struct traffic *traffic;
    struct group_config config;
    struct cw_tcp_listener *listener;
    struct tcp_flow *flows;
    uint16_t *index_by_port; /* By the client's port. */
    uint32_t connected;      /* Clients that have called cw_tcp_connect(). */
    uint32_t accepted;
    uint64_t marked_at;
};

/* Bytes that the clients of a group have read since group_mark(). */
struct progress {
    uint64_t least;
    uint64_t most;
    uint64_t total;
    uint64_t bits_per_s; /* Of the total. */
};

enum flood_kind {
    FLOOD_MBUFS,  /* cw_queue_send() */
    FLOOD_COPIES, /* cw_queue_send_copy() */
    FLOOD_UDP,
    FLOOD_KINDS,
};

/* A sender that offers frames until it is refused, after every poll of its end. */
struct flood {
    struct handler handler;
    struct traffic *traffic;
    enum flood_kind kind;
    enum cw_model_end end;
    uint32_t frame_length;
    uint64_t bytes; /* Of the frames that were accepted, with their headers. */
    struct rte_mempool *mbufs;
    struct cw_udp *udp;
    bool blocked;
    bool paused; /* A test may set it at any time. */
};

struct wakeups {
    uint64_t count; /* CW_EVENT_WRITABLE for a socket that waited for it. */
    uint64_t empty; /* Those after which the next send took nothing. */
};

struct traffic {
    struct lan lan;
    struct group groups[MAX_GROUPS];
    struct flood floods[MAX_FLOODS];
    uint32_t group_count;
    uint32_t flood_count;

    /* A test may change these at any time. */
    uint64_t step_ns;             /* Above 250 us the model's link would lose time. */
    uint64_t poll_interval_ns[2]; /* By end; default every step. */
    bool suspended[2];            /* The end does not run. */
    bool inspects[2];             /* The end's frames pass through the test before the stack. */

    bool is_open;
    struct cw_region *region;
    uint64_t next_poll[2];
    uint64_t arp_replies;     /* Seen by an end that inspects. */
    uint32_t events_per_poll; /* 0 for the most. */
    struct wakeups tcp_wakeups;
    struct wakeups udp_wakeups;
};

/* Runs until a condition holds or `duration_ns` has passed. The caller checks which. */
#define TRAFFIC_RUN_UNTIL(traffic, condition, duration_ns)                                         \
    for (const uint64_t end_ = (traffic)->lan.rig.now + (duration_ns);                             \
         (traffic)->lan.rig.now < end_ && !(condition);)                                           \
    traffic_step(traffic, end_)

/* Opens a pair of stacks. Every byte is checked, unless the model has `skip_payload`. */
void traffic_open(struct traffic *traffic, struct lan_config config, uint64_t rtt_ns);

void traffic_close(struct traffic *traffic);

/* Steps the model and runs both ends. When all is idle, it sleeps, but not beyond `limit`. */
void traffic_step(struct traffic *traffic, uint64_t limit);

void traffic_run(struct traffic *traffic, uint64_t duration_ns);

/* Starts a server, whose clients have yet to connect. An error on a live connection fails the test.
 */
struct group *group_listen(struct traffic *traffic, struct group_config config);

/* Connects the next `count` clients. */
void group_connect(struct group *group, uint32_t count);

/* Starts a server, and connects all its clients at once. */
struct group *group_start(struct traffic *traffic, struct group_config config);

/* Lets the clients act on a change to `rounds`, `kind` or `read_limit` in the group's config. */
void group_resume(struct group *group);

void group_abort(struct group *group);

void group_mark(struct group *group);

struct progress group_progress(const struct group *group);

/* Marks, runs, and returns the progress. */
struct progress group_measure(struct group *group, uint64_t duration_ns);

/* Has the server send `length` more bytes. */
void flow_respond(struct tcp_flow *flow, uint64_t length);

struct flood *flood_start(struct traffic *traffic, enum cw_model_end end, enum flood_kind kind,
                          uint32_t frame_length);

const char *flood_name(enum flood_kind kind);

/* For traffic.c: lets a flood send, and frees what it has after its port has closed. */
void flood_send(struct flood *flood);
void flood_free(struct flood *flood);
