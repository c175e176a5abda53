after_wait = WAIT();
