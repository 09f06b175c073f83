/* SPDX-License-Identifier: GPL-2.0 */
/* RDS sockets, their messages and their control messages. */
#ifndef LIB_SOCK_H
#define LIB_SOCK_H

#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "addr.h"
#include "case.h"

#include <linux/rds_ext.h>
#include <linux/time_types.h>

/* SO_RDS_TRANSPORT returns this value on a loopback address. No header defines it. */
#define TRANS_LOOPBACK 3

/* A bound socket and its destination. Its blocking calls time out after timeout_ms(). */
struct sock {
	int fd;
	int transport;
	int tos;
	union addr name;
	union addr to;
};

int sock_unbound(void);
int bind_to(int fd, union addr addr);
int connect_to(int fd, union addr addr);
union addr name_of(int fd);

/* The address determines the transport, unless @transport is RDS_TRANS_IB or RDS_TRANS_TCP. */
struct sock sock_open(union addr addr);
struct sock sock_open_on(int transport, union addr addr);

/* Opens a socket with the address, port, transport and destination that @sock had. */
struct sock sock_like(const struct sock *sock);
void sock_set_tos(struct sock *sock, int tos);
void sock_close(struct sock *sock);

/* Returns a copy of @sock, with the same descriptor, that sends to @port on the same host. */
struct sock sock_toward(const struct sock *sock, int port);

int set_option(int fd, int level, int option, int value);
int get_option(int fd, int level, int option);
int set_raw(int fd, int option, const void *value, socklen_t len);
int get_raw(int fd, int option, void *value, socklen_t len);
void set_timeout(int fd, int option, unsigned int ms);
void set_blocking(const struct sock *sock, bool blocking);
void set_send_limit(const struct sock *sock, int bytes);
void set_receive_limit(const struct sock *sock, int bytes);
void bind_to_device(const struct sock *sock, const char *name);
int cancel_sent(const struct sock *sock);

/* Resets the link that carries the messages of @sock. */
int reset_link(const struct sock *sock);

bool is_ready(const struct sock *sock, short event);
void wait_ready(const struct sock *sock, short event);

struct control {
	size_t len;
	char bytes[512];
	struct rds_iovec whole;	/* the vector of a transfer that has one segment */
};

void control_add(struct control *control, int type, const void *data,
		 size_t len);

ssize_t send_with(const struct sock *sock, const void *data, size_t len,
		  const struct control *control, int flags);
ssize_t send_control(const struct sock *sock, const char *text, int type,
		     const void *data, size_t len);
ssize_t send_bytes(const struct sock *sock, const void *data, size_t len,
		   int flags);

/* Adds RDS_CMSG_ASYNC_SEND. transfer_status() then returns the message's status. */
void control_add_report(struct control *control, uint64_t token);
ssize_t send_reported(const struct sock *sock, const char *text,
		      uint64_t token);

/* Sends without blocking until a send fails, and returns how many succeeded. */
unsigned int send_until_refused(const struct sock *sock, size_t len);

/* Everything that one recvmsg() returned. A field is zero if it was absent. */
struct received {
	ssize_t len;
	int flags;
	union addr from;
	socklen_t from_len;
	uint64_t cookie;
	uint32_t segment_size;
	uint64_t released_ports;
	bool has_status;
	struct rds_rdma_notify status;
	bool has_peer;
	struct rds_cmsg_peer_event peer;
	bool has_port;
	struct rds_cmsg_port_event port;
	struct timeval stamp;
	struct __kernel_sock_timeval new_stamp;
	struct rds_cmsg_rx_trace trace;
	struct rds_zcopy_cookies completed;
	int controls[4];	/* the types of the control messages, in order */
};

/* receive() has room for a cookie and a time stamp together, but for only one status. */
struct received receive(const struct sock *sock, void *data, size_t len,
			int flags);
struct received receive_with_room(const struct sock *sock, void *data,
				  size_t len, int flags, size_t control_len);
void discard(const struct sock *sock, unsigned int messages);
bool has_nothing(const struct sock *sock);

/* hear() fails unless the next thing received is a message with the text @text. */
void say(const struct sock *sock, const char *text);
struct received hear(const struct sock *sock, const char *text);
void ping(const struct sock *sock);

#endif
