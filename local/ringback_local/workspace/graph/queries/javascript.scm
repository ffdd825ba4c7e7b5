(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: (import) arguments: (arguments . (string (string_fragment) @import)))
(call_expression
  function: (identifier) @_loader (#eq? @_loader "require")
  arguments: (arguments . (string (string_fragment) @import)))
(import_specifier alias: (_)) @alias

(function_declaration name: (_) @function)
(generator_function_declaration name: (_) @function)
(method_definition name: (_) @function)
(variable_declarator name: (identifier) @function value: [(arrow_function) (function_expression)])
(class_declaration name: (_) @class)
(export_statement (lexical_declaration (variable_declarator name: (identifier) @value)))

(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression property: (_) @call)])

[(if_statement) (for_statement) (for_in_statement) (while_statement) (do_statement)
 (switch_case) (catch_clause) (ternary_expression) "&&" "||" "??"] @branch
