from flatrank.pipeline import job_client

job_client.main()
