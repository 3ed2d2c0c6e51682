// A file to the GPU through a pinned ring, in plain C++: the peer that engine_sizes.py races.
// Each thread owns two slots, and refills one while the other is uploaded.
#include <algorithm>
#include <atomic>
#include <cuda_runtime.h>
#include <fcntl.h>
#include <thread>
#include <unistd.h>
#include <vector>

// `ring` holds 2 * threads * piece_bytes pinned bytes. Returns whether every call succeeded.
extern "C" bool load(const char* path, char* target, char* ring, long threads, long piece_bytes) {
    static std::vector<cudaStream_t> streams;
    while (long(streams.size()) < 2 * threads)
        cudaStreamCreateWithFlags(&streams.emplace_back(), cudaStreamNonBlocking);

    const int file = open(path, O_RDONLY);
    const long file_bytes = lseek(file, 0, SEEK_END);
    std::atomic<long> next{0};
    std::atomic<bool> failed{file < 0};
    auto reader = [&](long first_slot) {
        long slot = first_slot;
        for (long start; (start = next.fetch_add(piece_bytes)) < file_bytes; slot ^= 1) {
            const long nbytes = std::min(piece_bytes, file_bytes - start);
            char* buffer = ring + slot * piece_bytes;
            if (cudaStreamSynchronize(streams[slot]) || pread(file, buffer, nbytes, start) != nbytes ||
                cudaMemcpyAsync(target + start, buffer, nbytes, cudaMemcpyHostToDevice, streams[slot]))
                failed = true;
        }
    };
    std::vector<std::thread> readers;
    for (long number = 0; number < threads && number * piece_bytes < file_bytes; number++)
        readers.emplace_back(reader, 2 * number);
    for (auto& each : readers) each.join();
    close(file);
    return !cudaDeviceSynchronize() && !failed;
}
