// mbarrier: a barrier in 8 bytes of shared memory, named by its address. A phase ends when the
// expected threads have arrived, and the expected bytes of asynchronous copies too.

FN void mbarrier_init(u32 barrier, i32 arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Lets TMA and wgmma see this thread's earlier writes to shared memory, such as a new barrier.
FN void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

FN void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// At the same barrier of the cluster's workgroup `rank`.
FN void mbarrier_arrive_remote(u32 barrier, u32 rank) {
  asm volatile(R"({
    .reg .u32 remote;
    mapa.shared::cluster.u32 remote, %0, %1;
    mbarrier.arrive.shared::cluster.b64 _, [remote];
  })" ::"r"(barrier),
               "r"(rank)
               : "memory");
}

// Arrives, and makes the phase wait for that many more bytes.
FN void mbarrier_arrive_expect_tx(u32 barrier, i32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Waits for the phase of that parity to end. After 2^26 polls it traps rather than hang the device.
FN void mbarrier_wait(u32 barrier, u32 parity) {
  asm volatile(R"({
    .reg .pred done;
    .reg .u32 polls;
    mbarrier.try_wait.parity.shared.b64 done, [%0], %1;
    @done bra end;
    mov.u32 polls, 0;
  again:
    mbarrier.try_wait.parity.shared.b64 done, [%0], %1;
    @done bra end;
    add.u32 polls, polls, 1;
    setp.eq.u32 done, polls, 0x4000000;
    @!done bra again;
    trap;
  end:
  })" ::"r"(barrier),
               "r"(parity)
               : "memory");
}
