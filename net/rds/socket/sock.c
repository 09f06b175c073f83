// SPDX-License-Identifier: GPL-2.0
/* The PF_RDS family: creating a socket, polling it, and closing it. */
#include <linux/compat.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/rhashtable.h>

#include "peer/peer.h"
#include "socket/memory.h"

static struct proto rds_proto = {
	.name = "RDS",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct rds_sock),
};

/**
 * rds_sock_wake() - wake the tasks that wait on a socket, and send SIGIO if it was asked for
 * @rs: the socket, which may have been closed
 * @events: the poll events that may have become true
 *
 * Call this after the change that the waiters are to see, which was made under the socket's lock.
 *
 * Context: Any context. Does not sleep.
 */
void rds_sock_wake(struct rds_sock *rs, __poll_t events)
{
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(rs->sk.sk_wq);
	if (skwq_has_sleeper(wq))
		wake_up_interruptible_poll(&wq->wait, events);
	rcu_read_unlock();
	sk_wake_async(&rs->sk, SOCK_WAKE_IO, events & EPOLLIN ? POLL_IN : POLL_OUT);
}

/* epoll polls a socket when it is added, and again before reporting it. So an event that one poll
 * consumed could be lost before the application saw it.
 */
static bool rds_file_is_in_epoll(struct file *file)
{
#ifdef CONFIG_EPOLL
	return READ_ONCE(file->f_ep);
#else
	return false;
#endif
}

/* The events that any datagram socket reports for its error queue and for shutdown(). */
static __poll_t rds_poll_generic(struct sock *sk)
{
	u8 shutdown = READ_ONCE(sk->sk_shutdown);
	__poll_t events = 0;

	if (!skb_queue_empty_lockless(&sk->sk_error_queue))
		events |= EPOLLERR | (sock_flag(sk, SOCK_SELECT_ERR_QUEUE) ? EPOLLPRI : 0);
	if (shutdown & RCV_SHUTDOWN)
		events |= EPOLLRDHUP | EPOLLIN | EPOLLRDNORM;
	if (shutdown & SEND_SHUTDOWN)
		events |= EPOLLOUT | EPOLLWRNORM;
	if (shutdown == SHUTDOWN_MASK)
		events |= EPOLLHUP;
	return events;
}

static __poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	__poll_t events;

	sock_poll_wait(file, sock, wait);
	events = rds_poll_generic(sock->sk);

	spin_lock_bh(&rs->lock);
	if (rds_sock_is_readable(rs) || rs->outbox.zerocopy_reports.count)
		events |= EPOLLIN | EPOLLRDNORM;
	if (READ_ONCE(rs->refusals.retry_hint))
		events |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	if (!rds_file_is_in_epoll(file))
		rds_congestion_clear_hint(rs);
	if (rds_outbox_poll(rs) && !rds_allowance_is_awaited(rs))
		events |= EPOLLOUT | EPOLLWRNORM;
	spin_unlock_bh(&rs->lock);
	return events;
}

/* When this returns, none of this socket's keys or transfers can reach the application's memory.
 * The socket may live on, to deliver the plain messages that it has queued; see socket/linger.c.
 */
static int rds_release(struct socket *sock)
{
	struct rds_sock *rs;

	if (!sock->sk)
		return 0;
	rs = rds_sk(sock->sk);

	mutex_lock(&rs->rn->sockets_lock);
	list_del(&rs->net_node);
	mutex_unlock(&rs->rn->sockets_lock);

	/* From here on, no message or report is queued for reading. */
	spin_lock_bh(&rs->lock);
	WRITE_ONCE(rs->closed, true);
	spin_unlock_bh(&rs->lock);

	rds_inbox_close(rs);
	rds_recycler_close(&rs->sent);
	rds_recycler_close(&rs->received);
	rds_cgroup_leave(rs);
	rds_unbind(rs);
	rds_congestion_forget(rs);
	rds_allowance_exit(rs);
	rds_sndbuf_close(rs);
	rds_monitor_set(rs, false);
	rds_port_monitor_close(rs);
	kvfree(rs->cork);
	rds_linger_close(rs);
	rds_windows_destroy(&rs->windows);
	rds_handles_destroy(&rs->handles);
	rds_pin_cache_close(rs->pins);
	rds_lane_leave(rs);
	if (rs->transport)
		rds_transport_put(rs->transport);

	sock_orphan(&rs->sk);
	sock->sk = NULL;
	sock_put(&rs->sk);
	return 0;
}

/* A delivery that races with close still uses the local address, so that is dropped only here. */
static void rds_sock_destruct(struct sock *sk)
{
	struct rds_sock *rs = rds_sk(sk);

	if (rs->laddr)
		rds_laddr_put(rs->laddr);
	rds_sndbuf_destroy(rs);
	skb_queue_purge(&sk->sk_error_queue);
	mem_cgroup_put(rs->cgroup.memcg);
	rds_user_put(rs->user);
}

#ifdef CONFIG_COMPAT
static int rds_compat_ioctl(struct socket *sock, unsigned int command,
			    unsigned long arg)
{
	return rds_ioctl(sock, command, (unsigned long)compat_ptr(arg));
}
#endif

static const struct proto_ops rds_proto_ops = {
	.family = PF_RDS,
	.owner = THIS_MODULE,
	.release = rds_release,
	.bind = rds_bind,
	.connect = rds_connect,
	.getname = rds_getname,
	.poll = rds_poll,
	.ioctl = rds_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = rds_compat_ioctl,
#endif
	.setsockopt = rds_setsockopt,
	.getsockopt = rds_getsockopt,
	.sendmsg = rds_sendmsg,
	.recvmsg = rds_recvmsg,
	.socketpair = sock_no_socketpair,
	.accept = sock_no_accept,
	.listen = sock_no_listen,
	.shutdown = rds_shutdown,
	.mmap = sock_no_mmap,
};

static void rds_sock_init(struct rds_sock *rs, struct rds_net *rn)
{
	rs->rn = rn;
	rs->sk.sk_destruct = rds_sock_destruct;
	sock_set_flag(&rs->sk, SOCK_RCU_FREE);
	spin_lock_init(&rs->lock);
	INIT_LIST_HEAD(&rs->outbox.messages);
	INIT_LIST_HEAD(&rs->outbox.operations);
	INIT_LIST_HEAD(&rs->outbox.statuses.list);
	INIT_LIST_HEAD(&rs->outbox.zerocopy_reports.list);
	INIT_LIST_HEAD(&rs->outbox.zerocopy_pending);
	init_waitqueue_head(&rs->outbox.released);
	INIT_LIST_HEAD(&rs->inbox.messages);
	INIT_LIST_HEAD(&rs->refusals.node);
	INIT_LIST_HEAD(&rs->monitor.unread);
	rds_port_monitor_init(&rs->port_monitor);
	mutex_init(&rs->cork_lock);
	mutex_init(&rs->report_lock);
	mutex_init(&rs->cancel_lock);
	rds_handles_init(&rs->handles);
	rds_windows_init(&rs->windows, rds_sock_report_revoked);
	rds_allowance_init(rs);
	rds_sndbuf_init(rs);
	rds_deadlines_init(rs);
	rds_recycler_init(&rs->sent);
	rds_recycler_init(&rs->received);

	mutex_lock(&rn->sockets_lock);
	rs->serial = ++rn->last_serial;
	list_add_tail(&rs->net_node, &rn->sockets);
	mutex_unlock(&rn->sockets_lock);
}

static int rds_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct rds_pin_cache *pins;
	struct rds_user *user;
	struct sock *sk;

	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;
	user = rds_user_get();
	if (!user)
		return -ENOMEM;
	pins = rds_pin_cache_create(rds_net(net), user);
	if (!pins)
		goto put_user;
	sk = sk_alloc(net, PF_RDS, GFP_KERNEL_ACCOUNT, &rds_proto, kern);
	if (!sk)
		goto close_pins;

	sock->ops = &rds_proto_ops;
	rds_ask_for_sol_socket(sock);
	sock_init_data(sock, sk);
	rds_sock_size_buffers(sk);
	rds_sk(sk)->user = user;
	rds_sk(sk)->pins = pins;
	rds_sock_init(rds_sk(sk), rds_net(net));
	if (rds_cgroup_join(rds_sk(sk))) {
		rds_release(sock);
		return -ENOMEM;
	}
	return 0;

close_pins:
	rds_pin_cache_close(pins);
put_user:
	rds_user_put(user);
	return -ENOMEM;
}

static const struct net_proto_family rds_family = {
	.family = PF_RDS,
	.create = rds_create,
	.owner = THIS_MODULE,
};

int rds_sockets_net_init(struct rds_net *rn)
{
	int err;

	mutex_init(&rn->sockets_lock);
	INIT_LIST_HEAD(&rn->sockets);
	mutex_init(&rn->zones_lock);
	INIT_LIST_HEAD(&rn->zones);
	spin_lock_init(&rn->refused_lock);
	INIT_LIST_HEAD(&rn->refused);
	init_waitqueue_head(&rn->port_cleared);
	rds_linger_net_init(rn);
	rds_zerocopy_net_init(rn);

	err = rds_key_index_init(&rn->keys);
	if (err)
		return err;
	err = rds_ports_init(rn);
	if (err)
		rhltable_destroy(&rn->keys);
	return err;
}

void rds_sockets_net_exit(struct rds_net *rn)
{
	rds_zerocopy_net_exit(rn);
	rds_linger_net_exit(rn);
	rhashtable_destroy(&rn->ports);
	rhltable_destroy(&rn->keys);
}

int rds_family_init(void)
{
	int err;

	err = proto_register(&rds_proto, 1);
	if (err)
		return err;
	err = sock_register(&rds_family);
	if (err)
		proto_unregister(&rds_proto);
	return err;
}

void rds_family_exit(void)
{
	sock_unregister(PF_RDS);
	proto_unregister(&rds_proto);
}
