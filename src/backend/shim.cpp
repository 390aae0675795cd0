// What tch does not bind: custom autograd nodes, a random generator for each thread, OpenMP's
// waiting and the TF32 switch.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <omp.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/library.h>

#include <thread>

namespace {

using torch::autograd::variable_list;
using Backward = bool (*)(void* state, at::Tensor* upstream, bool is_differentiated,
                          const at::Tensor** gradients);
using Release = void (*)(void* state, bool only_gradients);

struct KernelNode : torch::autograd::Node {
  KernelNode(void* state, Backward backward, Release release)
      : state(state), backward(backward), release(release) {}
  ~KernelNode() override { release_variables(); }

  // The engine calls this after a backward pass that does not keep the graph.
  void release_variables() override {
    std::lock_guard<std::mutex> turn(mutex_);
    if (state) release(std::exchange(state, nullptr), false);
  }

  variable_list apply(variable_list&& upstream) override {
    variable_list gradients(num_outputs());
    if (!upstream[0].defined()) return gradients;
    std::lock_guard<std::mutex> turn(mutex_);
    TORCH_CHECK(state, "a second backward pass needs the graph to be kept");
    std::vector<const at::Tensor*> borrowed(num_outputs());
    // The engine leaves gradients on when it is asked for a gradient's own graph.
    TORCH_CHECK(backward(state, &upstream[0], at::GradMode::is_enabled(), borrowed.data()),
                "a kernel's backward failed");
    for (size_t i = 0; i < borrowed.size(); ++i) gradients[i] = *borrowed[i];
    release(state, true);
    return gradients;
  }

  void* state;
  Backward backward;
  Release release;
};

at::Generator& thread_generator() {
  thread_local at::Generator generator = at::detail::createCPUGenerator();
  return generator;
}

// Gives a random operation on the CPU this thread's generator, as its last argument.
void with_thread_generator(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  if (keys.has(c10::DispatchKey::CPU) && stack->back().isNone()) stack->back() = thread_generator();
  op.redispatchBoxed(keys.remove(c10::DispatchKey::BackendSelect), stack);
}

// rand, randn, randint, dropout and their like all end in one of these.
TORCH_LIBRARY_IMPL(aten, BackendSelect, library) {
  for (const char* name : {"uniform_", "normal_", "bernoulli_.float", "bernoulli_.Tensor", "random_",
                           "random_.from", "random_.to", "exponential_", "multinomial"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&with_thread_generator>());
}

}  // namespace

extern "C" {

// Takes ownership of `state`.
void latentloc_record(const at::Tensor* output, const at::Tensor* const* inputs, size_t count,
                      void* state, Backward backward, Release release) noexcept {
  variable_list variables;
  for (size_t i = 0; i < count; ++i) variables.push_back(*inputs[i]);
  auto node = std::make_shared<KernelNode>(state, backward, release);
  if (!torch::autograd::compute_requires_grad(at::TensorList(variables))) return;
  node->set_next_edges(torch::autograd::collect_next_edges(variables));
  torch::autograd::set_history(*output, node);
}

void latentloc_seed_thread(uint64_t seed) noexcept { thread_generator().set_current_seed(seed); }

// libgomp reads how long to spin from the environment as it loads, and by default spins for
// milliseconds. But it hardly spins once it manages more threads than there are cores, so this
// gives it a team of that many, which sleeps for good.
void latentloc_stop_openmp_spinning() noexcept {
  std::thread([] {
#pragma omp parallel num_threads(omp_get_num_procs() + 2)
    std::this_thread::yield();
    for (;;) std::this_thread::sleep_for(std::chrono::hours(24));
  }).detach();
}

void latentloc_forbid_tf32() noexcept { at::globalContext().setAllowTF32CuDNN(false); }
}
