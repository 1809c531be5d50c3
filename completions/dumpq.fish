# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_dumpq_global_optspecs
    string join \n f/file= arg= argjson= let= collation= d/db= c/collection= from= format= pretty array no-header separator= o/output= out-dir= fail-empty j/threads= memory= temp-dir= skip-invalid index-dir= no-index task-size= no-optimize follow explain stats spark= spark-conf= spark-split= h/help V/version
end

function __fish_dumpq_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_dumpq_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_dumpq_using_subcommand
    set -l cmd (__fish_dumpq_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c dumpq -n "__fish_dumpq_needs_command" -s f -l file -d 'Read the pipeline from FILE' -r -F
complete -c dumpq -n "__fish_dumpq_needs_command" -l arg -d 'Let the bare NAME in the pipeline stand for TEXT, which stays data' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l argjson -d 'As --arg, for a number, date, array or any other value' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l let -d 'Variables that the pipeline reads as $$NAME, as in \'{least: 100}\'' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l collation -d 'How strings compare, as in \'{locale: "fr", strength: 1}\' [default: the collection\'s]' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_needs_command" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_needs_command" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_needs_command" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_needs_command" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_needs_command" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l spark -d 'Run on a Spark cluster, such as spark://host:7077, yarn or \'local[4]\'' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l spark-conf -d 'A setting for Spark, as in spark.executor.cores=4' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l spark-split -d 'How much input each Spark task reads [default: 256M]' -r
complete -c dumpq -n "__fish_dumpq_needs_command" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_needs_command" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_needs_command" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_needs_command" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_needs_command" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_needs_command" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_needs_command" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_needs_command" -l follow -d 'Keep reading a file as it grows, and keep the result up to date'
complete -c dumpq -n "__fish_dumpq_needs_command" -l explain -d 'Print the optimised plan and run nothing'
complete -c dumpq -n "__fish_dumpq_needs_command" -l stats -d 'Report documents, bytes, time and spills on standard error'
complete -c dumpq -n "__fish_dumpq_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_needs_command" -s V -l version -d 'Print version'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "ls" -d 'List a dump\'s databases and collections, with kind, document count, size and indexes'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "schema" -d 'Profile every field path: its types, how often it is there, range, an example'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "verify" -d 'Check a backup: every document, checksum and end marker'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "index" -d 'Write a small file beside each input, by which queries skip what they do not need'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "map-reduce" -d 'Run a JavaScript map-reduce job on all cores'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "ops" -d 'List the stages and operators, or show one with an example'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "completions" -d 'Print a script that completes dumpq\'s options in a shell'
complete -c dumpq -n "__fish_dumpq_needs_command" -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand ls" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l on -d 'A field to find by its value, besides _id and those of the dump\'s own indexes' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l block-size -d 'Cut the input into blocks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand index" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l map -d 'The function that calls emit(key, value) for the document in `this`' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l reduce -d 'The function of a key and an array of its values that gives one value' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l finalize -d 'The function of a key and its reduced value that gives the result' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l query -d 'Map only the documents that pass this filter' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l sort -d 'Sort the documents first, as in \'{date: -1}\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l limit -d 'Map only the first N documents' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l scope -d 'Global variables for the functions, as in \'{least: 100}\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l out -d 'Write a collection under --out-dir: NAME, \'{merge: "NAME"}\' or \'{reduce: "NAME"}\' [default: print the results]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l collation -d 'How strings compare, as in \'{locale: "fr", strength: 1}\' [default: the collection\'s]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -s d -l db -d 'The database to read in a dump, or a pattern such as \'tenant_*\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -s c -l collection -d 'The collection to read in a dump, or a pattern' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l from -d 'Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l format -d 'How to print the results [default: json, or what the name of the output file says]' -r -f -a "json\t'Relaxed Extended JSON, a document a line'
canonical\t'Extended JSON with every type exact'
plain\t'JSON with ids, dates and decimals as plain values'
bson\t'What mongorestore reads'
table\t'Aligned columns'
csv\t'Comma-separated values, with nested fields as dotted columns'
tsv\t'As csv, with tabs'
raw\t'Bare values between tabs or --separator, a document a line'
chart\t'Bars or a time line; a picture with -o FILE.svg'"
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l separator -d 'What stands between the values of raw, such as \'|\' or \'\\x1f\' [default: a tab]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -s o -l output -d 'Replace FILE, only on success; format and compression follow its name, as in report.csv.gz' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l out-dir -d 'Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]' -r -f -a "(__fish_complete_directories)"
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -s j -l threads -d 'How many threads to use [default: one per core]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l memory -d 'The memory above which work spills to disk, as in 256M [default: half of what is allowed]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l temp-dir -d 'Where work spills [default: $TMPDIR]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l index-dir -d 'Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]' -r -F
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l task-size -d 'Cut the input into tasks of this size, to test that results do not depend on it' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l spark -d 'Run on a Spark cluster, such as spark://host:7077, yarn or \'local[4]\'' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l spark-conf -d 'A setting for Spark, as in spark.executor.cores=4' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l spark-split -d 'How much input each Spark task reads [default: 256M]' -r
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l reduce-early -d 'Reduce parts of a key\'s values in each task, which saves memory if reduce gives the same in any grouping'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l pretty -d 'Indent JSON'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l array -d 'Wrap JSON in one array'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l no-header -d 'Leave out the header of csv, tsv and table'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l fail-empty -d 'Exit 1, and keep the old output file, when there is no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l skip-invalid -d 'Go on past damaged documents, and say how many and where'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l no-index -d 'Read the input as if it had no index'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l no-optimize -d 'Run the stages as written, to test that the planner changes no result'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l follow -d 'Keep reading a file as it grows, and keep the result up to date'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l explain -d 'Print the optimised plan and run nothing'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -l stats -d 'Report documents, bytes, time and spills on standard error'
complete -c dumpq -n "__fish_dumpq_using_subcommand map-reduce" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c dumpq -n "__fish_dumpq_using_subcommand ops" -s h -l help -d 'Print help'
complete -c dumpq -n "__fish_dumpq_using_subcommand completions" -s h -l help -d 'Print help'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "ls" -d 'List a dump\'s databases and collections, with kind, document count, size and indexes'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "schema" -d 'Profile every field path: its types, how often it is there, range, an example'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "verify" -d 'Check a backup: every document, checksum and end marker'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "index" -d 'Write a small file beside each input, by which queries skip what they do not need'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "map-reduce" -d 'Run a JavaScript map-reduce job on all cores'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "ops" -d 'List the stages and operators, or show one with an example'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "completions" -d 'Print a script that completes dumpq\'s options in a shell'
complete -c dumpq -n "__fish_dumpq_using_subcommand help; and not __fish_seen_subcommand_from ls schema verify index map-reduce ops completions help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
