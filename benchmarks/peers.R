# R's side of a job, from loading its package to the summary: `Rscript peers.R JOB`.
# It reads the files that `python jobs.py export JOB` leaves in the working folder.
job <- commandArgs(trailingOnly = TRUE)[1]
peer <- readLines(paste0(job, ".txt"))
suppressMessages(library(peer[1], character.only = TRUE))
data <- read.csv(paste0(job, ".csv"), stringsAsFactors = TRUE)
invisible(summary(eval(str2lang(peer[2]))))
cat("{}\n")
