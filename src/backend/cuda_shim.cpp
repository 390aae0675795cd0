// CUDA graphs, which tch does not bind. Loaded only after libtorch_cuda, which has its symbols.

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>

#include <cstdio>

namespace {

constexpr int kWarmUps = 3;

template <typename Work>
bool attempt(char* error, size_t room, Work work) noexcept {
  try {
    work();
    return true;
  } catch (const std::exception& exception) {
    std::snprintf(error, room, "%s", exception.what());
    return false;
  }
}

// A graph has a pool of its own, for which the blocks that are cached elsewhere make room.
void empty_cache() noexcept {
  attempt(nullptr, 0, [] {
    if (auto* allocator = c10::cuda::CUDACachingAllocator::get()) allocator->emptyCache();
  });
}

// A capture that fails inside CUDA never tells the random generator that it has ended, and every
// later draw is refused. A capture that succeeds does tell it, even an empty one.
void leave_capture_mode(int device) noexcept {
  attempt(nullptr, 0, [&] {
    c10::cuda::CUDAGuard on_device(device);
    c10::cuda::CUDAStreamGuard on_stream(c10::cuda::getStreamFromPool(false, device));
    // libtorch would warn that the graph is empty.
    struct : c10::WarningHandler {
      void process(const c10::Warning&) override {}
    } silence;
    c10::WarningUtils::WarningHandlerGuard silenced(&silence);
    auto* graph = new at::cuda::CUDAGraph();
    graph->capture_begin();
    graph->capture_end();
    delete graph;
  });
}

}  // namespace

extern "C" {

// Null on failure, with the reason in `error`.
at::cuda::CUDAGraph* latentloc_graph_capture(int device, bool (*work)(const void*), const void* state,
                                             char* error, size_t room) noexcept {
  at::cuda::CUDAGraph* graph = nullptr;
  bool captured = attempt(error, room, [&] {
    c10::cuda::CUDAGuard on_device(device);
    c10::cuda::device_synchronize();
    // The default stream cannot be captured, and libraries set up a stream on their first use of it.
    c10::cuda::CUDAStreamGuard on_stream(c10::cuda::getStreamFromPool(false, device));
    for (int i = 0; i < kWarmUps; ++i) TORCH_CHECK(work(state), "a warm-up step failed");
    c10::cuda::device_synchronize();
    empty_cache();
    graph = new at::cuda::CUDAGraph();
    graph->capture_begin();
    bool worked = work(state);
    graph->capture_end();
    TORCH_CHECK(worked, "the step cannot be captured");
  });
  if (graph && !captured) leave_capture_mode(device);
  // A graph that failed is leaked, since destroying one half captured can abort the process.
  return captured ? graph : nullptr;
}

bool latentloc_graph_replay(at::cuda::CUDAGraph* graph, char* error, size_t room) noexcept {
  return attempt(error, room, [&] { graph->replay(); });
}

void latentloc_graph_free(at::cuda::CUDAGraph* graph) noexcept { delete graph; }
}
