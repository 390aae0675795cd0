// What tch does not bind: custom autograd nodes, libtorch's thread pool and the TF32 switch.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/functions/utils.h>

namespace {

using torch::autograd::variable_list;
using Backward = bool (*)(void* state, at::Tensor* upstream, const at::Tensor** gradients);
using Release = void (*)(void* state);

struct KernelNode : torch::autograd::Node {
  KernelNode(void* state, Backward backward, Release release)
      : state(state, release), backward(backward) {}

  variable_list apply(variable_list&& upstream) override {
    variable_list gradients(num_outputs());
    if (!upstream[0].defined()) return gradients;
    std::vector<const at::Tensor*> borrowed(num_outputs());
    TORCH_CHECK(backward(state.get(), &upstream[0], borrowed.data()), "a kernel's backward failed");
    for (size_t i = 0; i < borrowed.size(); ++i) gradients[i] = *borrowed[i];
    state.reset();
    return gradients;
  }

  std::unique_ptr<void, Release> state;
  Backward backward;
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
