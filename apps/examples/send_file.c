/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends its input over TCP, through the software 82599, to a sink that prints what arrives. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <coldwire/coldwire.h>

static void check(int status)
{
    if (status < 0)
        errx(1, "%s", cw_last_error());
}

/* The sink, at the far end of the model's wire, calls this with what it has received. */
static void print(void *context, const struct cw_model_data *data)
{
    fwrite(data->bytes, 1, data->length, context);
}

/* Sends until the input ends or the send buffer is full. */
static void send_input(struct cw_tcp *conn)
{
    static char chunk[16384];
    static size_t length;

    while (length > 0 || (length = fread(chunk, 1, sizeof chunk, stdin)) > 0) {
        if (cw_tcp_send(conn, chunk, length, CW_MSG_ALL) < 0)
            return; /* CW_EVENT_WRITABLE will follow, or CW_EVENT_CLOSED with the error. */
        length = 0;
    }
    cw_tcp_shutdown(conn);
}

int main(void)
{
    const struct cw_model_config wire = {
        .size = sizeof wire,
        .peer = CW_MODEL_PEER_SINK,
        .deliver = print,
        .deliver_context = stdout,
    };
    const struct cw_open_config options = {.size = sizeof options, .model = &wire};
    const struct cw_iface_config us = {.size = sizeof us, .address = "192.0.2.1/24"};
    const struct sockaddr_in sink = {
        .sin_family = AF_INET, .sin_addr.s_addr = inet_addr("192.0.2.2"), .sin_port = htons(5001)};
    struct cw_port *port;
    struct cw_iface *iface;
    struct cw_stack *stack;
    struct cw_tcp *conn;
    struct cw_event event = {0};

    check(cw_eal_start("model", NULL)); /* For a card, see client.c. */
    check(cw_port_open("model", &options, NULL, &port));
    check(cw_iface_open(port, &us, &iface));
    check(cw_stack_open(iface, cw_port_queue(port, 0), NULL, &stack));
    check(cw_tcp_connect(stack, (const struct sockaddr *)&sink, NULL, &conn));

    for (uint64_t service_at = 0; !(event.flags & CW_EVENT_CLOSED);) {
        if (cw_port_now(port) >= service_at) {
            check(cw_port_service(port)); /* Looks after the link and the NIC, once a second. */
            service_at = cw_port_now(port) + 1000000000;
        }
        if (cw_poll(stack, &event, sizeof event, 1) == 0)
            cw_stack_wait(stack, service_at);
        else if (event.flags & (CW_EVENT_CONNECTED | CW_EVENT_WRITABLE))
            send_input(conn);
    }
    if (event.error != 0)
        errx(1, "%s", strerror(-event.error));
    if (ferror(stdin) || fflush(stdout) != 0 || ferror(stdout))
        errx(1, "cannot read the input or write the output");
}
