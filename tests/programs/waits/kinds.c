/* kinds FOLDER: each thread waits in one way, which its name gives, for 0.6 s. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static int silent[2], listener, sockets[2];
static pthread_t first;
static char block[1 << 16];

static void await_byte(int fd)
{
    uint64_t count;
    if (read(fd, &count, sizeof count) >= 0)
        abort();
}

static void sleep_long(void)
{
    sleep(100);
}

static void empty_select(void)
{
    select(0, NULL, NULL, NULL, &(struct timeval){100, 0});
}

static void timer(void)
{
    await_byte(timerfd_create(CLOCK_MONOTONIC, 0));
}

static void in_poll(void)
{
    poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, -1);
}

static void in_epoll(void)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
}

static void event(void)
{
    await_byte(eventfd(0, 0));
}

static void read_pipe(void)
{
    await_byte(silent[0]);
}

static void write_pipe(void)
{
    int ends[2];
    if (pipe(ends) == 0)
        while (write(ends[1], block, sizeof block) > 0) {
        }
}

static void named_pipe(void)
{
    mkfifo("fifo", 0600);
    await_byte(open("fifo", O_RDWR));
}

static void read_socket(void)
{
    await_byte(sockets[0]);
}

static void in_recv(void)
{
    recv(sockets[0], block, 1, 0);
}

static void in_accept(void)
{
    close(accept(listener, NULL, NULL));
}

static void child(void)
{
    if (fork() == 0) {
        pthread_setname_np(pthread_self(), "forked");
        close(silent[1]);
        _exit((int)read(silent[0], block, 1));
    }
    wait(NULL);
}

static void in_fsync(void)
{
    int fd = open("synced", O_WRONLY | O_CREAT, 0600);
    while (pwrite(fd, block, 4096, 0) > 0 && fsync(fd) == 0) {
    }
}

static void write_through(void)
{
    int fd = open("through", O_WRONLY | O_CREAT | O_SYNC, 0600);
    while (pwrite(fd, block, 4096, 0) > 0) {
    }
}

static void file_lock(void)
{
    flock(open("locked", O_WRONLY | O_CREAT, 0600), LOCK_EX);
    flock(open("locked", O_WRONLY), LOCK_EX);
}

static void condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
}

static void semaphore(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
}

static void barrier(void)
{
    pthread_barrier_t two;
    pthread_barrier_init(&two, NULL, 2);
    pthread_barrier_wait(&two);
}

static void join(void)
{
    pthread_join(first, NULL);
}

static void terminal(void)
{
    await_byte(posix_openpt(O_RDWR | O_NOCTTY));
}

#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
static const struct way {
    const char *name;
    void (*wait)(void);
} ways[] = {WAY(sleep_long), WAY(empty_select), WAY(timer),         WAY(in_poll),
            WAY(in_epoll),   WAY(event),        WAY(read_pipe),     WAY(write_pipe),
            WAY(named_pipe), WAY(read_socket),  WAY(in_recv),       WAY(in_accept),
            WAY(child),      WAY(in_fsync),     WAY(write_through), WAY(file_lock),
            WAY(condition),  WAY(semaphore),    WAY(barrier),       WAY(join),
            WAY(terminal)};

static void *run(void *argument)
{
    const struct way *way = argument;
    pthread_setname_np(pthread_self(), way->name);
    way->wait();
    abort();
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || chdir(argv[1]) != 0 || pipe(silent) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return 1;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        pthread_create(i == 0 ? &first : &(pthread_t){0}, NULL, run, (void *)&ways[i]);
    usleep(600000);
    return 0;
}
