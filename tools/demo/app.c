/*
 * A small app that draws a feed of pictures, frame after frame, for `rumprof demo` to profile.
 * Three of a frame's steps compute and two wait. Once, another thread computes while it holds a
 * lock, and the app hangs: wall time shows the wait, and CPU time its cause.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "tools/demo/monitor.h"

/* Keeps a step a function of its own, under its own name. */
#define STEP __attribute__((noinline, used))

#define RUN_SECONDS 3
#define NETWORK_LATENCY_MS 40
#define DISK_LATENCY_MS 15
#define FRAMES_IN_A_VIEW 4
#define COMPRESSING_SAVE (FRAMES_IN_A_VIEW + 2)
#define COMPRESSION_SECONDS 0.4
#define LEAST_COMPRESSION_PASSES 150
#define POSTS 60000
#define SCREEN_WIDTH 390
#define LAYOUT_PASSES 40 /* so far below decoding that a few samples tell the two apart */
#define IMAGE_SIDE 2048

struct post {
    int width, height, x, y;
};

static char feed[POSTS * 32];
static struct post posts[POSTS];
static uint8_t encoded[IMAGE_SIDE][IMAGE_SIDE], pixels[IMAGE_SIDE][IMAGE_SIDE];
static int connection[2];
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t save_requested, save_started;
static unsigned cached_checksum;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void pause_ms(long duration_ms)
{
    nanosleep(&(struct timespec){.tv_nsec = duration_ms * 1000000}, NULL);
}

static STEP void *serve_feed(void *unused)
{
    pthread_setname_np(pthread_self(), "server");
    for (char request; recv(connection[1], &request, 1, 0) == 1;) {
        pause_ms(NETWORK_LATENCY_MS);
        send(connection[1], &request, 1, 0);
    }
    return unused;
}

/* Looks for repeats in the feed, as a compressor does. No machine is too fast for it. */
static STEP void compress_cache(void)
{
    double end = seconds_now() + COMPRESSION_SECONDS;
    for (size_t distance = 1; distance < LEAST_COMPRESSION_PASSES || seconds_now() < end;
         distance++)
        for (size_t i = distance; i < sizeof feed; i++)
            cached_checksum += feed[i] == feed[i - distance];
}

/* The app's bug: it holds the lock while it compresses, and while it waits for the disk. */
static STEP void *save_cache(void *unused)
{
    pthread_setname_np(pthread_self(), "cache-writer");
    for (int save = 1; sem_wait(&save_requested) == 0; save++) {
        pthread_mutex_lock(&cache_lock);
        sem_post(&save_started);
        if (save == COMPRESSING_SAVE)
            compress_cache();
        pause_ms(DISK_LATENCY_MS);
        pthread_mutex_unlock(&cache_lock);
    }
    return unused;
}

static STEP void fetch_feed(void)
{
    char message = '?';
    if (send(connection[0], &message, 1, 0) != 1 || recv(connection[0], &message, 1, 0) != 1) {
        perror("demo app: lost its server");
        exit(1);
    }
}

static STEP void parse_feed(void)
{
    char *at = feed;
    for (struct post *post = posts; post < posts + POSTS; post++) {
        post->width = (int)strtol(strstr(at, "\"w\":") + 4, &at, 10);
        post->height = (int)strtol(strstr(at, "\"h\":") + 4, &at, 10);
    }
}

/* Flows the posts into rows, at each width of an animated resize. */
static STEP void lay_out_views(void)
{
    for (int width = SCREEN_WIDTH; width < SCREEN_WIDTH + LAYOUT_PASSES; width++) {
        int x = 0, y = 0, row_height = 0;
        for (struct post *post = posts; post < posts + POSTS; post++) {
            if (x + post->width > width) {
                y += row_height;
                x = row_height = 0;
            }
            post->x = x;
            post->y = y;
            x += post->width;
            row_height = post->height > row_height ? post->height : row_height;
        }
    }
}

/* Undoes PNG's Paeth filter. */
static STEP void decode_image(void)
{
    for (int y = 1; y < IMAGE_SIDE; y++) {
        for (int x = 1; x < IMAGE_SIDE; x++) {
            int left = pixels[y][x - 1], up = pixels[y - 1][x], corner = pixels[y - 1][x - 1];
            int guess = left + up - corner;
            int nearest = abs(guess - left) <= abs(guess - up) ? left : up;
            if (abs(guess - corner) < abs(guess - nearest))
                nearest = corner;
            pixels[y][x] = (uint8_t)(encoded[y][x] + nearest);
        }
    }
}

static STEP void update_cache(void)
{
    sem_post(&save_requested);
    sem_wait(&save_started);
    pthread_mutex_lock(&cache_lock);
    unsigned checksum = pixels[IMAGE_SIDE - 1][IMAGE_SIDE - 1] + (unsigned)posts[POSTS - 1].y;
    cached_checksum += checksum + (unsigned)posts[POSTS - 1].x;
    pthread_mutex_unlock(&cache_lock);
    __asm__ volatile(""); /* no tail call, which would take this function off the stack */
}

static STEP void invent_content(void)
{
    uint32_t noise = 1;
    char *end = feed;
    for (int i = 0; i < POSTS; i++) {
        noise = noise * 1664525 + 1013904223;
        end += sprintf(end, "{\"w\":%u,\"h\":%u},", 20 + (noise >> 25), 20 + (noise >> 16 & 63));
    }
    for (int y = 0; y < IMAGE_SIDE; y++)
        for (int x = 0; x < IMAGE_SIDE; x++)
            encoded[y][x] = (uint8_t)(x * y >> 6);
}

static STEP void show_feed(void)
{
    monitor_show_view("Feed");
    monitor_begin_operation("load feed");
    for (int frame = 0; frame < FRAMES_IN_A_VIEW; frame++) {
        monitor_run(fetch_feed);
        monitor_run(parse_feed);
        if (frame == FRAMES_IN_A_VIEW - 1)
            monitor_end_operation();
        monitor_run(lay_out_views);
    }
    __asm__ volatile("");
}

static STEP void show_photo(void)
{
    monitor_show_view("Photo");
    for (int frame = 0; frame < FRAMES_IN_A_VIEW; frame++) {
        monitor_run(decode_image);
        monitor_run(update_cache);
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("demo app: start it with `rumprof demo`\n", stderr);
        return 2;
    }
    pthread_t server, cache_writer;
    pthread_setname_np(pthread_self(), "ui");
    if (sem_init(&save_requested, 0, 0) != 0 || sem_init(&save_started, 0, 0) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, connection) != 0 ||
        pthread_create(&server, NULL, serve_feed, NULL) != 0 ||
        pthread_create(&cache_writer, NULL, save_cache, NULL) != 0) {
        fputs("demo app: cannot start its threads\n", stderr);
        return 1;
    }
    invent_content();
    monitor_start(argv[1], argv[2], argv[3]);
    int frames = 0;
    for (double end = seconds_now() + RUN_SECONDS; seconds_now() < end || frames < COMPRESSING_SAVE;
         frames += FRAMES_IN_A_VIEW) {
        show_feed();
        show_photo();
    }
    monitor_stop();
    printf("drew %d frames, checksum %u\n", frames, cached_checksum);
    return 0;
}
