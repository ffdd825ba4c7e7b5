(import_spec path: (_ (_) @import))

(function_declaration name: (_) @function)
(method_declaration name: (_) @function)
(type_spec name: (_) @type)
(type_alias name: (_) @type)
(source_file (const_declaration (const_spec name: (identifier) @value)))
(source_file (var_declaration (var_spec name: (identifier) @value)))

(call_expression function: [(identifier) @call (selector_expression field: (_) @call)])
(composite_literal type: [(type_identifier) @call (qualified_type name: (_) @call)])

[(if_statement) (for_statement) (expression_case) (type_case) (communication_case)
 "&&" "||"] @branch
