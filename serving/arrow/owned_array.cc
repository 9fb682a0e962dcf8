#include "regraft/serving/arrow/owned_array.h"

#include <utility>

namespace regraft::columns {
namespace {

// What an exported schema or array points to. A consumer may move a child out and release it apart.
template <typename Exported>
struct Owner {
  explicit Owner(size_t count) : children(count) {
    for (Exported& child : children) pointers.push_back(&child);
  }

  static void Release(Exported* exported) {
    auto* owner = static_cast<Owner*>(exported->private_data);
    for (Exported& child : owner->children) {
      if (child.release) child.release(&child);
    }
    delete owner;
    exported->release = nullptr;
  }

  OwnedArray contents;
  std::vector<const void*> buffers;
  std::vector<Exported> children;
  std::vector<Exported*> pointers;
};

}  // namespace

void ExportSchema(const OwnedArray& array, ArrowSchema& out) {
  auto* owner = new Owner<ArrowSchema>(array.children.size());
  owner->contents = {array.format, array.name};
  for (size_t i = 0; i < array.children.size(); ++i)
    ExportSchema(array.children[i], owner->children[i]);
  out = {.format = owner->contents.format.c_str(),
         .name = owner->contents.name.c_str(),
         .flags = ARROW_FLAG_NULLABLE,
         .n_children = std::ssize(owner->children),
         .children = owner->pointers.data(),
         .release = Owner<ArrowSchema>::Release,
         .private_data = owner};
}

void ExportArray(OwnedArray array, ArrowArray& out) {
  auto* owner = new Owner<ArrowArray>(array.children.size());
  for (size_t i = 0; i < array.children.size(); ++i)
    ExportArray(std::move(array.children[i]), owner->children[i]);
  owner->contents.buffers = std::move(array.buffers);
  for (const OwnedArray::Bytes& buffer : owner->contents.buffers)
    owner->buffers.push_back(buffer.data());
  out = {.length = array.length,
         .null_count = array.null_count,
         .n_buffers = std::ssize(owner->buffers),
         .n_children = std::ssize(owner->children),
         .buffers = owner->buffers.data(),
         .children = owner->pointers.data(),
         .release = Owner<ArrowArray>::Release,
         .private_data = owner};
}

}  // namespace regraft::columns
