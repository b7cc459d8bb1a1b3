# Dask's settings for long fits. The scripts here load it; elsewhere, point DASK_CONFIG at it.
distributed:
  scheduler:
    # A fit stands still until a silent worker is given up. Kernels release the GIL, so a busy one is not silent.
    worker-ttl: 2 minutes
    # Each lost worker counts against every task it held, and a long fit on spot machines loses many.
    allowed-failures: 10
    # Tasks are placed beside their nonzeros. A stolen one would pull them over the network.
    work-stealing: false
  worker:
    memory:
      # Plans fill a worker up to 70%. Dask's own target, 60%, would spill what every sweep reads.
      target: 0.7
      spill: 0.7
      pause: 0.8
      terminate: 0.95
    profile:
      # Sampling takes the GIL a hundred times a second, and cannot see into compiled kernels.
      enabled: false
  nanny:
    pre-spawn-environ:
      # Up to 64 MiB of freed arrays are reused. With Dask's 64 KiB each is faulted in again, which slows ingest.
      MALLOC_MMAP_THRESHOLD_: 33554432
      MALLOC_TRIM_THRESHOLD_: 67108864
      # Dask supplies the threads.
      OMP_NUM_THREADS: 1
      MKL_NUM_THREADS: 1
      OPENBLAS_NUM_THREADS: 1
