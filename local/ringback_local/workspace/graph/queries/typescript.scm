(import_require_clause source: (string (string_fragment) @import))

(abstract_class_declaration name: (_) @class)
(interface_declaration name: (_) @type)
(type_alias_declaration name: (_) @type)
(enum_declaration name: (_) @type)
