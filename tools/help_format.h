#ifndef REGRAFT_TOOLS_HELP_FORMAT_H_
#define REGRAFT_TOOLS_HELP_FORMAT_H_

#include <string>

#include "CLI/CLI.hpp"

namespace regraft {

// Gives each option one word for what it takes, in place of its type and its checks.
class HelpFormat final : public CLI::Formatter {
 public:
  HelpFormat() {
    label("INT", "N");
    label("UINT", "N");
    label("FLOAT", "X");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_type_size() == 0) return "";
    const std::string type = option->get_type_name();  // Its checks follow a colon.
    return " " + get_label(type.substr(0, type.find(':')));
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string& text = option->get_description();
    if (option->get_required() && option->nonpositional()) return text + " (required)";
    const std::string& usual = option->get_default_str();
    return usual.empty() ? text : text + "; " + usual + " by default";
  }
};

}  // namespace regraft

#endif  // REGRAFT_TOOLS_HELP_FORMAT_H_
