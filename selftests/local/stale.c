// SPDX-License-Identifier: GPL-2.0
/* The pin cache never yields pages that the buffer no longer has, judged by the bytes that move. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "lib/pooled.h"

#define LEN (4 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define RIG FIXTURE_DATA(cached)

/* Socket a pins @buffer. Bytes move between that and @far, which is b's, and has the key @key. */
FIXTURE(cached)
{
	struct sock a;
	struct sock b;
	char *buffer;
	char *far;
	uint64_t key;
	bool inward;
	int (*use)(const RIG *self);
};

static void move(const struct sock *sock, uint64_t direction, uint64_t cookie, char *local)
{
	if (reach(sock, direction, cookie, 0, local, LEN) != RDS_RDMA_SUCCESS)
		fail("the transfer was refused");
}

/* These three return -1 if the buffer cannot be pinned. */
static int use_as_classic_key(const RIG *self)
{
	uint64_t cookie;
	struct rds_get_mr_args args = region_args(self->buffer, LEN, 0, &cookie);

	if (set_raw(self->a.fd, RDS_GET_MR, &args, sizeof(args)))
		return -1;
	move(&self->b, WRITE, cookie, self->far);
	return must(region_free(&self->a, cookie, 0));
}

static int use_as_region_for_reading(const RIG *self)
{
	uint64_t pool, cookie;

	if (pool_try(&self->a, self->buffer, LEN, RDS_ACCESS_READ, &pool))
		return -1;
	cookie = window_bind(&self->a, window_of(pool, 0, LEN, RDS_ACCESS_READ));
	move(&self->b, READ, cookie, self->far);
	must(window_unbind(&self->a, cookie));
	return must(pool_free(&self->a, pool));
}

static int use_as_local_side(const RIG *self)
{
	if (reach_start(&self->a, self->inward ? READ : WRITE, self->key, 0, self->buffer, LEN) < 0)
		return -1;
	if (transfer_status(&self->a, 0) != RDS_RDMA_SUCCESS)
		fail("the transfer was refused");
	return 0;
}

FIXTURE_VARIANT(cached)
{
	int (*use)(const RIG *self);
	bool inward;
};

FIXTURE_VARIANT_ADD(cached, classic_key) { use_as_classic_key, true };
FIXTURE_VARIANT_ADD(cached, region) { use_as_region_for_reading, false };
FIXTURE_VARIANT_ADD(cached, source) { use_as_local_side, false };
FIXTURE_VARIANT_ADD(cached, destination) { use_as_local_side, true };

FIXTURE_SETUP(cached)
{
	pooled_begin(_metadata);
	open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
	self->buffer = pages(LEN);
	self->far = shared_pages(LEN);
	self->key = region_get(&self->b, self->far, LEN, 0);
	self->use = variant->use;
	self->inward = variant->inward;
}

FIXTURE_TEARDOWN(cached)
{
}

static bool carries(const RIG *self, uint64_t seed)
{
	pattern_fill(self->inward ? self->far : self->buffer, LEN, seed);
	must(self->use(self));
	return has_pattern(self->inward ? self->buffer : self->far, LEN, seed);
}

/* Leaves pattern 1 in the buffer and its pin in the cache, without which a case shows nothing. */
static void prime(const RIG *self)
{
	uint64_t since = now_ms();
	struct lookups seen;

	if (!carries(self, 1))
		fail("the first use moved the wrong bytes");
	seen = pin_cache_lookups();
	must(self->use(self));
	seen = pin_cache_since(seen);
	if ((seen.misses || !seen.hits) && now_ms() - since < PIN_CACHE_LEAST_MS)
		fail("the second use was not served by the cache");
}

/* Of the file, or with -1 of new memory. */
static void map_at(char *start, size_t len, int file)
{
	int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;

	if (mmap(start, len, READ_WRITE, MAP_FIXED | flags, file, 0) != start)
		fail("mapping over the buffer: %m");
}

static void remap(char *from, char *to)
{
	if (mremap(from, LEN, LEN, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to)
		fail("mremap: %m");
}

TEST_F(cached, munmap_and_map_fixed)
{
	prime(self);
	must(munmap(self->buffer, LEN));
	EXPECT_ERRNO(EFAULT, self->use(self));
	map_at(self->buffer, LEN, -1);
	EXPECT_TRUE(carries(self, 2));

	for (size_t at = 0; at < LEN; at += PAGE) {
		prime(self);
		map_at(self->buffer + at, PAGE, -1);
		EXPECT_TRUE(carries(self, 3));
	}
}

TEST_F(cached, mremap_from_and_onto_the_buffer)
{
	char *aside = pages(LEN);

	prime(self);
	remap(self->buffer, aside);
	EXPECT_ERRNO(EFAULT, self->use(self));
	map_at(self->buffer, LEN, -1);
	EXPECT_TRUE(carries(self, 2));
	EXPECT_TRUE(has_pattern(aside, LEN, 1));

	prime(self);
	remap(aside, self->buffer);
	EXPECT_TRUE(carries(self, 3));
}

TEST_F(cached, madv_dontneed)
{
	prime(self);
	must(madvise(self->buffer + PAGE, PAGE, MADV_DONTNEED));
	EXPECT_TRUE(carries(self, 2));

	/* Now the use comes first, and may find the kernel's page of zeros. */
	must(madvise(self->buffer, LEN, MADV_DONTNEED));
	must(self->use(self));
	EXPECT_TRUE(self->inward || is_zero(self->far, LEN));
	EXPECT_TRUE(carries(self, 3));
}

TEST_F(cached, mprotect_takes_rights_away)
{
	prime(self);
	must(mprotect(self->buffer + LEN - PAGE, PAGE, PROT_READ));
	pattern_fill(self->far, LEN, 2);
	EXPECT_ERRNO(self->inward ? EFAULT : 0, self->use(self));
	EXPECT_TRUE(has_pattern(self->buffer, LEN, 1));
	must(mprotect(self->buffer, PAGE, PROT_NONE));
	EXPECT_ERRNO(EFAULT, self->use(self));
	must(mprotect(self->buffer, LEN, READ_WRITE));
	EXPECT_TRUE(carries(self, 3));
}

TEST_F(cached, a_hole_is_punched_in_the_file_or_it_is_cut_short)
{
	int file = must(memfd_create("buffer", 0));

	must(ftruncate(file, LEN));
	map_at(self->buffer, LEN, file);
	prime(self);
	must(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE, PAGE));
	EXPECT_TRUE(carries(self, 2));

	prime(self);
	must(ftruncate(file, LEN - PAGE));
	EXPECT_ERRNO(EFAULT, self->use(self));
	must(ftruncate(file, LEN));
	EXPECT_TRUE(carries(self, 3));
}

/* Returns 0 in the child, which stays stopped until child_resume(). */
static pid_t child_paused(void)
{
	pid_t child = child_start();

	if (child)
		must(waitpid(child, NULL, WUNTRACED));
	else
		raise(SIGSTOP);
	return child;
}

static int child_resume(pid_t child)
{
	must(kill(child, SIGCONT));
	return child_result(child);
}

TEST_F(cached, fork_and_a_write_on_either_side)
{
	pid_t first, second;

	prime(self);
	first = child_paused();
	if (!first)
		_exit(!carries(self, 2));
	second = child_paused();
	if (!second)
		_exit(!has_pattern(self->buffer, LEN, 1) || !carries(self, 3));

	EXPECT_EQ(0, child_resume(first));
	EXPECT_TRUE(has_pattern(self->buffer, LEN, 1));
	EXPECT_TRUE(carries(self, 4));
	EXPECT_EQ(0, child_resume(second));
	EXPECT_TRUE(has_pattern(self->buffer, LEN, 4));
}

/* Both pin the pages that they still share, before either writes to them. */
TEST_F(cached, a_pin_between_fork_and_the_first_write)
{
	pid_t child;

	pattern_fill(self->buffer, LEN, 2);
	child = child_paused();
	if (!child)
		_exit(!has_pattern(self->buffer, LEN, 2) || self->use(self) || !carries(self, 3));
	must(self->use(self));
	EXPECT_TRUE(carries(self, 4));
	EXPECT_EQ(0, child_resume(child));
	EXPECT_TRUE(has_pattern(self->buffer, LEN, 4));
}

/* Sends @fd through @channel, or with -1 receives one. */
static int pass_descriptor(int channel, int fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	must(fd < 0 ? recvmsg(channel, &msg, 0) : sendmsg(channel, &msg, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

/* The fork comes before the pin, so nothing has changed in the address space that made it. */
TEST_F(cached, the_socket_is_passed_to_a_process_with_a_buffer_at_the_same_address)
{
	int channel[2];
	pid_t child;

	must(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	child = child_start();
	if (!child) {
		sock_close(&self->a);
		self->a.fd = pass_descriptor(channel[0], -1);
		_exit(!carries(self, 2));
	}
	prime(self);
	pass_descriptor(channel[1], self->a.fd);
	EXPECT_EQ(0, child_result(child));
	EXPECT_TRUE(has_pattern(self->buffer, LEN, 1));
}

/* The second child may well get the kernel memory that described the first. */
TEST_F(cached, the_process_exits_and_another_takes_its_place)
{
	long pinned = pinned_pages();

	for (uint64_t seed = 2; seed <= 3; seed++) {
		pid_t child = child_start();

		if (!child) {
			EXPECT_TRUE(carries(self, seed));
			prime(self);
			_exit(0);
		}
		EXPECT_EQ(0, child_result(child));
	}
	EXPECT_TRUE(carries(self, 4));
	pin_cache_drop(&self->a);
	pin_cache_drop(&self->b);
	wait_until(pinned_pages() == pinned);
}

static atomic_bool remapping_is_over;

static void *keep_pinning(void *arg)
{
	const RIG *self = arg;

	while (!remapping_is_over) {
		must(pool_free(&self->a, pool_add(&self->a, self->buffer, LEN, RDS_ACCESS_ALL)));
		sched_yield();
	}
	return NULL;
}

/* A pin that began before the change must not enter the cache after it. */
TEST_F(cached, another_thread_pins_while_the_mapping_changes)
{
	pthread_t pinner;

	ASSERT_EQ(0, pthread_create(&pinner, NULL, keep_pinning, self));
	for (unsigned int round = 1; round <= 40; round++) {
		map_at(self->buffer, LEN, -1);
		sched_yield();
		EXPECT_TRUE(carries(self, round));
	}
	remapping_is_over = true;
	pthread_join(pinner, NULL);
}

TEST_HARNESS_MAIN
