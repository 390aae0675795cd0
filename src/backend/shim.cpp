// What tch does not bind: custom autograd nodes, libtorch's thread pool and the TF32 switch.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/functions/utils.h>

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

void latentloc_parallel(int64_t parts, void (*work)(const void*, int64_t), const void* state) noexcept {
  at::parallel_for(0, parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) work(state, part);
  });
}

void latentloc_forbid_tf32() noexcept { at::globalContext().setAllowTF32CuDNN(false); }
}
