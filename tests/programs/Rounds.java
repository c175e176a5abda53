/** Prints its process id, and then computes and sleeps by turns for so many milliseconds. */
public class Rounds {
    static volatile long sink;

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void compute() {
        for (long end = System.nanoTime() + 3_000_000; System.nanoTime() < end;)
            sink += fibonacci(20);
    }

    static void nap() throws InterruptedException {
        Thread.sleep(3);
    }

    static void run(long millis) throws InterruptedException {
        for (long end = System.currentTimeMillis() + millis; System.currentTimeMillis() < end;) {
            compute();
            nap();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.out.println(ProcessHandle.current().pid());
        run(Long.parseLong(arguments[0]));
    }
}
