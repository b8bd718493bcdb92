# Runs each script that is named, in a clean workspace, and keeps what it prints and its `result`.
local(for (file in commandArgs(TRUE)) {
  rm(list = ls(globalenv()), envir = globalenv())
  setwd(dirname(file))
  start <- proc.time()[[1]]
  found <- tryCatch({
    printed <- capture.output(suppressWarnings(suppressMessages(source(file))))
    list(printed = printed, tables = get0("result", globalenv()))
  }, error = function(e) list(error = paste(conditionMessage(e), deparse(conditionCall(e))[1])))
  found$seconds <- proc.time()[[1]] - start
  jsonlite::write_json(found, paste0(file, ".json"), dataframe = "columns", digits = NA, na = "string")
})
