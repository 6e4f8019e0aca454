package api

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

const maxAssessmentBytes = 512 << 10

type assessmentService struct {
	headroomv1.UnimplementedAssessmentServiceServer
	records storage.Records
	clock   func() time.Time
}

func (s assessmentService) PublishAssessment(
	_ context.Context, req *headroomv1.PublishAssessmentRequest,
) (*headroomv1.PublishAssessmentResponse, error) {
	m := req.GetAssessment()
	if len(m.GetSummary().GetHeadline()) == 0 {
		return nil, invalid("an assessment needs a summary with a headline")
	}
	m.Summary.PublishTime = timestamppb.New(s.clock())
	data, err := proto.Marshal(m)
	if err != nil {
		return nil, invalid("%v", err)
	}
	if len(data) > maxAssessmentBytes {
		return nil, invalid("an assessment may have %d KiB", maxAssessmentBytes>>10)
	}
	return &headroomv1.PublishAssessmentResponse{}, failed(s.records.SaveAssessment(data))
}

func (s assessmentService) GetAssessment(context.Context, *headroomv1.GetAssessmentRequest) (*headroomv1.GetAssessmentResponse, error) {
	m, err := readAssessment(s.records)
	return &headroomv1.GetAssessmentResponse{Assessment: m}, err
}

// readAssessment gives nil if none was published.
func readAssessment(records storage.Records) (*headroomv1.Assessment, error) {
	data, err := records.Assessment()
	if err != nil || len(data) == 0 {
		return nil, failed(err)
	}
	m := &headroomv1.Assessment{}
	if err := proto.Unmarshal(data, m); err != nil {
		return nil, failed(fmt.Errorf("the assessment is %w; publish it again", storage.ErrDamaged))
	}
	return m, nil
}
