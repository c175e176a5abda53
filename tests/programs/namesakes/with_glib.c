/* Waits and computes inside GLib. Its headers are rarely installed, so this declares what it uses.
 */
void g_usleep(unsigned long microseconds);
char *g_compute_checksum_for_data(int type, const void *data, unsigned long size);

static char data[1 << 20];

__attribute__((noinline)) static int rest(void)
{
    g_usleep(100000);
    return 0;
}

__attribute__((noinline)) static int digest(void)
{
    for (int i = 0; i < 40; i++)
        g_compute_checksum_for_data(2, data, sizeof data);
    return 0;
}

int main(void)
{
    return rest() + digest();
}
