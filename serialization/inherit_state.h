#ifndef REGRAFT_SERIALIZATION_INHERIT_STATE_H_
#define REGRAFT_SERIALIZATION_INHERIT_STATE_H_

#include "regraft/graph/runtime/module.h"

namespace regraft {

// Gives `heir` each buffer and child of `old` that it lacks, at any depth.
inline void InheritState(const Module& old, Module& heir) {
  if (&old == &heir) return;
  for (const auto& [name, buffer] : old.buffers()) {
    if (!heir.buffers().contains(name)) heir.SetBuffer(name, buffer);
  }
  for (const auto& [name, child] : old.children()) {
    if (const auto own = heir.children().find(name); own != heir.children().end()) {
      InheritState(*child, *own->second);
    } else {
      heir.SetChild(name, child);
    }
  }
}

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_INHERIT_STATE_H_
