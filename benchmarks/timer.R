# The R side of harness.timed_r: reads request.json in the working folder, writes answer.json.

read_frame <- function(name, layout) {
  connection <- file(paste0(name, ".bin"), "rb")
  on.exit(close(connection))
  list2DF(sapply(layout$columns, simplify = FALSE, function(column) {
    values <- readBin(connection, "double", layout$rows)
    levels <- layout$levels[[column]]
    if (is.null(levels)) values else factor(values, seq_along(levels), levels)
  }))
}

cpu_seconds <- function() sum(proc.time()[c("user.self", "sys.self")])

main <- function() {
  request <- jsonlite::read_json("request.json", simplifyVector = TRUE)
  scope <- globalenv()
  for (name in names(request$frames)) scope[[name]] <- read_frame(name, request$frames[[name]])
  eval(parse(text = request$setup), scope)

  job <- parse(text = request$job)
  times <- c()
  file.create("running")
  while (length(times) < request$runs && sum(times) < request$enough_seconds) {
    start <- cpu_seconds()
    scope$fit <- eval(job, scope)
    times <- c(times, cpu_seconds() - start)
    unlink("running")  # the limit is on the first run
  }

  answer <- list(seconds = min(times), value = eval(parse(text = request$report), scope))
  jsonlite::write_json(answer, "answer.json", auto_unbox = TRUE, digits = NA, null = "null")
}

tryCatch(main(), packageNotFoundError = function(error) writeLines(error$package, "absent"))
